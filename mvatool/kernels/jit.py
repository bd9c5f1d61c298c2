"""The decorators that compile kernels, with an on-disk cache that can only ever cost time.

numba's own cache raises when no folder is writable, keeps stale code when a function in another
file changes, and lets processes race for numbered files. This one keeps a checksummed file per
function, source and signature, in a folder named after the compiler and the CPU.
"""

import hashlib
import logging
import os
import pickle
import re
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, codegen, compiler, runtime, serialize

from mvatool.files import atomic

log = logging.getLogger(__name__)

Kernel = Callable[..., Any]


def kernel(function: Kernel | None = None, **options: Any) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached between runs.

    `allocates=False` promises that it makes no arrays, which spares the reference counting of
    every array view. Other options, such as `fastmath`, go to `numba.njit`.
    """
    if function is None:
        return lambda function: kernel(function, **options)
    dispatcher = inner(function, nogil=True, no_cpython_wrapper=False, **options)
    dispatcher._cache = _DiskCache(function)
    # Spares a cached start 70 ms of loading numba's plug-ins; compiling loads them anyway.
    dispatcher._compilation_chain_init_hook = lambda: None
    return dispatcher


def inner(function: Kernel | None = None, *, allocates: bool = True, **options: Any) -> Any:
    """Compile a function that only other compiled functions call."""
    defaults = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    decorate = numba.njit(_nrt=allocates, **defaults | options)
    return decorate if function is None else decorate(function)


class _DiskCache(caching.NullCache):
    def __init__(self, function: Kernel) -> None:
        self.name = function.__qualname__
        self.source = Path(function.__code__.co_filename)

    def _path(self, signature: Any) -> Path | None:
        folder = cache_folder()
        identity = repr((_source_identity(self.source), signature))
        return folder and folder / f"{self.source.stem}.{self.name}-{_digest(identity.encode())}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        path = self._path(sig)
        try:
            if path is None or not _private(path):
                return None
            checksum, payload = path.read_bytes().split(b"\n", 1)
            if checksum.decode() != _digest(payload):
                return None
            runtime.rtsys.initialize(target_context)
            return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        except Exception as error:  # Whatever is wrong with the file, compiling again cures it.
            log.debug("compiling %s: %s", self.name, error)
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        path = self._path(sig)
        if path is None or data.library.has_dynamic_globals:
            return
        payload = serialize.dumps(data._reduce())
        with suppress(OSError), atomic(path) as temporary:
            temporary.touch(mode=0o644)
            temporary.write_bytes(_digest(payload).encode() + b"\n" + payload)


@cache
def cache_folder() -> Path | None:
    """The first usable place that no other user can write to, or None if there is none."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    candidates: list[Callable[[], Path]] = [
        lambda: Path(os.environ["MVATOOL_CACHE"]).absolute(),
        lambda: Path(user_cache, "mvatool"),
        lambda: Path(tempfile.gettempdir(), f"mvatool-{os.getuid()}"),
    ]
    for candidate in candidates:
        with suppress(OSError, KeyError):
            if not (base := candidate()).is_absolute():
                continue
            folder = base.resolve() / _build_identity()
            for level in (*reversed(folder.parents), folder):
                if not level.exists():
                    level.mkdir(mode=0o755, exist_ok=True)
                # In a sticky folder such as /tmp, others cannot replace what is ours.
                if not _private(level, or_sticky=level in folder.parent.parents):
                    raise PermissionError(level)
            return folder
    return None


def _private(path: Path, or_sticky: bool = False) -> bool:
    status = path.stat()
    shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    excused = or_sticky and status.st_mode & stat.S_ISVTX
    return status.st_uid in (0, os.getuid()) and bool(not shared or excused)


@cache
def _build_identity() -> str:
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    cpu = codegen.ll.get_host_cpu_name(), codegen.get_host_cpu_features()
    return _digest(repr((numba.__version__, sys.version, cpu, settings)).encode())


@cache
def _source_identity(path: Path) -> str:
    """Covers the kernel modules that this one imports, since their code is compiled into it."""
    source = path.read_bytes()
    imported = re.findall(rb"^from mvatool\.kernels\.(\w+) import", source, re.MULTILINE)
    parts = (_source_identity(Path(__file__).with_stem(name.decode())) for name in imported)
    return _digest(source + "".join(parts).encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
