import pytest

from tests.interop import exported


@pytest.fixture(scope="session")
def weight_files(tmp_path_factory):
    return exported.train(tmp_path_factory.mktemp("trained"))
