"""URLs, against a server on the loopback interface."""

import http.server
import re
import threading
from contextlib import contextmanager

import pytest

from mvatool.errors import UserError
from mvatool.ntuple import BadFileError
from tests.ntuple.support import as_lists, copy, mixed_columns, read, write_tree

pytestmark = pytest.mark.full
COLUMNS = mixed_columns(3000)


@contextmanager
def serving(folder, *, ranges=True):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def do_GET(self):
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            if not (ranges and asked):
                return super().do_GET()
            with open(self.translate_path(self.path), "rb") as file:
                part = file.read()[int(asked[1]) : int(asked[2]) + 1]
            self.send_response(206)
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            return self.wfile.write(part)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    tree = write_tree(tmp_path / "a.root", COLUMNS, basket=500)
    copy([tree], ["*"], tmp_path / "a.parquet")
    copy([tree], ["event", "flag"], tmp_path / "a.csv")
    return tmp_path


@pytest.mark.parametrize("name", ["a.root", "a.parquet", "a.csv"])
def test_a_url_reads_as_the_file_does(folder, name):
    with serving(folder) as url:
        assert as_lists(read(f"{url}/{name}?token=1", threads=2)) == as_lists(read(folder / name))


def test_faults_of_servers_and_their_files(folder):
    (folder / "short.root").write_bytes((folder / "a.root").read_bytes()[:-20])
    with serving(folder) as url:
        with pytest.raises(BadFileError, match=r"absent.root: cannot be reached.*404"):
            read(f"{url}/absent.root")
        with pytest.raises(BadFileError, match="truncated"):
            read(f"{url}/short.root")
    with serving(folder, ranges=False) as url, pytest.raises(UserError, match="byte ranges"):
        read(f"{url}/a.root")
    with pytest.raises(UserError, match="Protocol not known"):
        read("nonsense://a.root")
