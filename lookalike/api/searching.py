"""Opens an index to search it, or to serve it."""

from collections.abc import Callable

from indexer.aliases import StrPath
from indexer.errors import InputError
from lookalike.api.paths import Paths, index_location, listed_paths
from lookalike.index import Index
from lookalike.output.destinations import check_destination, drafting


def open(
    index: Paths | None = None,
    *,
    workers: int | None = None,
    model_dir: StrPath | None = None,
    scheduler: str | None = None,
) -> Index:
    """Open an index for searching, or several to be searched as one.

    With the address of a Dask `scheduler`, each is opened on a worker that sees its folder.
    """
    return Index(_locations(index), workers, model_dir, scheduler)


def vectors(file: StrPath, index: StrPath | None = None) -> int:
    """Write the embeddings to an .npz file, with paths, keys and ids, and return their number."""
    check_destination(path := listed_paths(file)[0], ".npz", "lookalike_vectors")
    if path.lower().endswith(".npy"):
        raise InputError(f"{path} would hold several arrays. Give a name ending in .npz.")
    with open(index, workers=1) as opened:
        found = opened.vectors()
    with drafting(path) as draft, draft.open("wb") as output:
        found.write(output)
    return len(found)


def serve(
    index: Paths | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    workers: int | None = None,
    model_dir: StrPath | None = None,
    writable: bool = False,
    model: str | None = None,
    scheduler: str | None = None,
    ready: Callable[[str], object] = str,
) -> None:
    """Serve the web page and the HTTP API until interrupted. `ready` is told the address.

    A `writable` server needs a token, and creates the index, with that `model`, if need be.
    """
    try:
        from lookalike.web.server import check_access, run_server
    except ImportError as error:
        raise InputError(
            f"Cannot serve ({error}). Install Lookalike again with the extra [serve]."
        ) from None
    check_access(host, token, writable)
    writes = None
    if model and not writable:
        raise InputError("--model is for the index that --writable creates. Leave it out.")
    if writable:
        from lookalike.web.writes import Writes

        location, *others = _locations(index)
        if others or scheduler:
            raise InputError("--writable needs one index, on this machine. Serve each by itself.")
        writes = Writes(location, model, model_dir, workers)
    with open(index, workers=workers, model_dir=model_dir, scheduler=scheduler) as opened:
        run_server(opened, writes, host, port, token, ready)


def _locations(index: Paths | None) -> list[StrPath]:
    return list(map(index_location, listed_paths(index or ()))) or [index_location(None)]
