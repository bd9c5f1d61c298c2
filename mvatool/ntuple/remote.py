"""Files behind a URL, through fsspec."""

from typing import IO, Any

from mvatool.errors import UserError
from mvatool.files import is_url
from mvatool.ntuple.source import BadFileError


def remote_size(url: str) -> int | None:
    """The size that the server reports, which also shows that the file can be reached."""
    system, path = _locate(url)
    try:
        size: int | None = system.size(path)
    except Exception as error:  # each protocol's client has exceptions of its own
        cause = str(error.__cause__ or error).strip()
        raise BadFileError(f"cannot be reached: {cause}") from error
    return size


def open_bytes(path: str, *, seekable: bool) -> IO[bytes]:
    """A local or remote file. Only `seekable` needs an HTTP server that serves ranges."""
    if not is_url(path):
        return open(path, "rb")
    system, inner = _locate(path)
    streamed = not seekable and path.startswith("http")
    file: IO[bytes] = system.open(inner, "rb", **({"block_size": 0} if streamed else {}))
    return file


def _locate(url: str) -> tuple[Any, str]:
    import fsspec

    try:
        system, path = fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        advice = "https:// and root:// need the remote extra: pip install 'mvatool[remote]'"
        raise UserError(f"{error}. {advice}") from None
    return system, path
