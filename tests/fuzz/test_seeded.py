import random

import pytest

from tests.fuzz.targets import TARGETS, is_accepted


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_is_accepted_or_refused(name, tmp_path):
    outcomes = {is_accepted(TARGETS[name], random.Random(n).choice, tmp_path) for n in range(200)}
    assert outcomes == {True, False}
