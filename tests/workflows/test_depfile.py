"""Depfiles, as real Make reads them."""

import os
import subprocess

import pytest

from mvatool import UserError
from mvatool.workflows.depfile import format_rules, write_depfile

ODD_NAMES = [
    "plain.root", "two words.root", "a#b", "cost$5", "$(shell touch hacked)x", "a:b", "50%", "k=v",
    "a|b", "star*", "run[1]", "what?", "back\\slash", "back\\ space", "größe", "a'b\"c", "~home",
    "a,b", "a(b)c", "include", "a&",
]  # fmt: skip


def is_up_to_date(folder):
    done = subprocess.run(["make", "-q", "-r", "all"], cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    assert not done.stderr
    return done.returncode == 0


def touch(path, seconds):
    path.touch()
    os.utime(path, (seconds, seconds))


@pytest.mark.parametrize("name", ODD_NAMES)
def test_make_watches_exactly_the_named_input(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Makefile").write_text("all:\n\tfalse\ninclude deps.d\n")
    write_depfile(
        tmp_path / "deps.d", format_rules([(["all"], [name, "root://server//remote.root"])])
    )
    touch(tmp_path / name, 1000)
    touch(tmp_path / "all", 2000)
    for decoy in ("stars", "run1", "whats", "two", "k"):
        touch(tmp_path / decoy, 3000)
    assert is_up_to_date(tmp_path)
    touch(tmp_path / name, 3000)
    assert not is_up_to_date(tmp_path)
    (tmp_path / name).unlink()
    assert not is_up_to_date(tmp_path)
    assert not (tmp_path / "hacked").exists()


@pytest.mark.parametrize("name", ["two words", "a#b", "cost$5", "a:b", "50%", "k=v", "run[1]"])
def test_odd_targets(name, tmp_path):
    (tmp_path / "Makefile").write_text("include deps.d\n")
    write_depfile(tmp_path / "deps.d", format_rules([([name], ["input"])]))
    touch(tmp_path / name, 1000)
    database = subprocess.run(["make", "-qpr"], cwd=tmp_path, capture_output=True, text=True)
    assert f"{name}: input" in database.stdout.replace("\\:", ":").splitlines()


@pytest.mark.parametrize("name", ["line\nbreak", "a;b", "tab\there", "archive(member)", "end\\"])
def test_names_that_make_cannot_hold_are_refused(name):
    with pytest.raises(UserError, match="Make cannot name"):
        format_rules([(["out"], [name])])
