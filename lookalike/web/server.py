"""Binds the socket and runs the application."""

import socket
from collections.abc import Callable
from typing import TYPE_CHECKING

import uvicorn

from indexer.errors import InputError
from lookalike.index import Index
from lookalike.web.app import create_app
from lookalike.web.guard import Guard, is_loopback

if TYPE_CHECKING:
    from lookalike.web.writes import Writes


def check_access(host: str, token: str | None, writable: bool) -> None:
    if writable and not token:
        raise InputError(
            "With --writable, any program that reaches the port could change the index. "
            "Set LOOKALIKE_TOKEN or --token to a long secret."
        )
    if not token and not is_loopback(host):
        raise InputError(
            f"On {host!r}, anyone on the network could see your images. "
            "Set LOOKALIKE_TOKEN or --token to a long secret, or leave out --host."
        )
    if token and not (token.isascii() and token.isprintable()):
        raise InputError("The token must fit in a header. Use ASCII letters, digits and signs.")


def run_server(
    index: Index,
    writes: "Writes | None",
    host: str,
    port: int,
    token: str | None,
    ready: Callable[[str], object],
) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host."
        ) from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        is_local = is_loopback(host)
        app = Guard(create_app(index, writes, is_local), token, any_host=not is_local)
        # No access log: a first visit has the token in its address.
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=3
        )
        ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])
