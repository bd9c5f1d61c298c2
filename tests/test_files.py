import subprocess
import sys

import pytest

from mvatool.files import atomic, clear_leftovers
from tests.toys import REPOSITORY

WRITER = """
import sys, pathlib
from mvatool.files import atomic
with atomic(pathlib.Path(sys.argv[1])) as temporary:
    temporary.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def start_writing(path):
    command = [sys.executable, "-c", WRITER, path]
    writer = subprocess.Popen(
        command, cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    writer.stdout.readline()
    return writer


def test_a_failure_keeps_the_old_file(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), atomic(path) as temporary:
        temporary.write_text(f"{temporary.write_text('new') / 0}")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_only_the_leftovers_of_dead_writers_of_these_outputs_are_cleared(tmp_path):
    for name in ("out", "out.other"):
        killed = start_writing(tmp_path / name)
        killed.kill()
        killed.communicate()
    running = start_writing(tmp_path / "out")
    (tmp_path / ".out.notes.part").touch()
    assert len(list(tmp_path.iterdir())) == 4
    clear_leftovers([tmp_path / "out", tmp_path / "absent" / "out"])
    running.communicate()
    assert running.returncode == 0
    names = sorted(each.name[:10] for each in tmp_path.iterdir())
    assert names == [".out.notes", ".out.other", "out"]
