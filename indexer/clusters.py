"""Connects to a Dask cluster, and makes sure that its workers run the same software."""

import asyncio
import hashlib
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from indexer.errors import WorkerError

CONNECT_SECONDS = 10

# These decide what features an image gets.
_LIBRARIES = (
    "av imagecodecs numba onnxruntime opencv-python-headless pillow pillow-heif pypdfium2 rawpy "
    "tifffile".split()
)


@cache
def software() -> dict[str, str]:
    """What must be the same on every machine. Our own code counts by content."""
    digest, home = hashlib.sha256(), Path(__file__).parent.parent
    for package in ("indexer", "search"):
        for path in sorted((home / package).rglob("*.py")):
            digest.update(path.read_text("utf-8").encode())
    return {"lookalike": digest.hexdigest()[:12], **{name: version(name) for name in _LIBRARIES}}


def connect(address: str) -> Any:
    try:
        from distributed import Client
        from distributed.versions import VersionMismatchWarning
    except ImportError:
        raise WorkerError(
            "--scheduler needs Dask. Install Lookalike again with the extra [cluster]."
        ) from None
    try:
        with ThreadPoolExecutor(1) as thread:  # The caller's may have a loop, as in a notebook.
            thread.submit(asyncio.run, _greet(address)).result()
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(
            f"Cannot reach a Dask scheduler at {address} ({str(error) or 'none answers there'}). "
            "Check the address, and that 'dask scheduler' is running there."
        ) from None


async def _greet(address: str) -> None:
    """Dask's client would wait for ever on a port that some other program listens on."""
    from distributed.comm import connect as open_channel
    from distributed.security import Security

    opening = open_channel(address, CONNECT_SECONDS, **Security().get_connection_args("client"))
    await (await asyncio.wait_for(opening, CONNECT_SECONDS + 1)).close()


def checked_call(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a worker: the function's result, or else a sentence's end that says what is wrong there.

    A closure travels by value, so it runs even where Lookalike is missing.
    """
    module, name, expected = function.__module__, function.__name__, software()

    def lookalike_call(*arguments: Any) -> Any:
        from importlib import import_module

        try:
            found = import_module("indexer.clusters").software()
        except ImportError as error:
            return f"cannot import Lookalike ({error}). Install it there."
        for library, wanted in expected.items():
            if found.get(library) != wanted:
                return (
                    f"has another version of {library} ({found.get(library)}, not {wanted}). "
                    "Install the same versions on every machine."
                )
        return getattr(import_module(module), name)(*arguments)

    return lookalike_call
