"""Opens an index to search it, or to serve it."""

from collections.abc import Callable

from indexer.aliases import StrPath
from indexer.errors import InputError
from lookalike.api.paths import Paths, index_location, listed_paths
from lookalike.index import Index


def open(
    index: Paths | None = None, *, workers: int | None = None, model_dir: StrPath | None = None
) -> Index:
    """Open an index for searching, or several to be searched as one."""
    return Index(listed_paths(index or ()) or [index_location(None)], workers, model_dir)


def serve(
    index: StrPath | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    workers: int | None = None,
    model_dir: StrPath | None = None,
    ready: Callable[[str], object] = str,
) -> None:
    """Serve the web page and the HTTP API until interrupted. `ready` is told the address."""
    try:
        from lookalike.web.server import run_server
    except ImportError as error:
        raise InputError(
            f"Cannot serve ({error}). Install Lookalike again with the extra [serve]."
        ) from None
    with open(index, workers=workers, model_dir=model_dir) as opened:
        run_server(opened, index_location(index), host, port, token, ready)
