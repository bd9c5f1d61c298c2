"""Keep one broken TLS connection from breaking the others. Dask's workers preload this module.

From OpenSSL 3.4 on, a failed system call stays in the thread's queue of errors, and Python reports
it again for the next socket that has to wait: https://github.com/python/cpython/issues/148594.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _forgetting_errors(method: Callable[..., Any]) -> Any:
    def call(socket: ssl.SSLSocket, *arguments: Any, **options: Any) -> Any:
        try:
            return method(socket, *arguments, **options)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                with suppress(ssl.SSLError):  # This failure empties the queue, and changes nothing.
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none")
            raise

    return call


class Socket(ssl.SSLSocket):
    read = _forgetting_errors(ssl.SSLSocket.read)
    send = _forgetting_errors(ssl.SSLSocket.send)
    do_handshake = _forgetting_errors(ssl.SSLSocket.do_handshake)


def dask_setup(server: object = None) -> None:
    if ssl.OPENSSL_VERSION_INFO >= (3, 4):
        ssl.SSLContext.sslsocket_class = Socket
