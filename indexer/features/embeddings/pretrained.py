"""Fetches and checks pretrained weights, and caches and runs the graphs built from them."""

import hashlib
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from indexer.aliases import Size, StrPath
from indexer.arrays import Bytes, Floats
from indexer.cache import cached
from indexer.cores import lent_cores
from indexer.errors import ModelError
from indexer.media.resampling import resized

WEIGHTS_FILE = "model.safetensors"

_MOST_THREADS = 6  # A network's steps are too short to keep more busy.
_networks: weakref.WeakSet["Network"] = weakref.WeakSet()


@dataclass(frozen=True)
class Pretrained:
    repository: str
    revision: str
    checksums: Mapping[str, str]  # SHA-256 by file name
    subfolder: str  # where its files lie in a folder that the user names
    way_out: str  # what the user can do without it

    def fetch(self, name: str, model_dir: StrPath | None) -> Path:
        """One of the model's files, from `model_dir` or else from the hub, checked."""
        model_dir = model_dir or os.environ.get("LOOKALIKE_MODEL_DIR")
        if model_dir:
            source, beside = Path(model_dir, self.subfolder, name), Path(model_dir, name)
            if not source.exists() and beside.is_file() and self._is_intact(beside):
                return beside
            if self._is_intact(source):
                return source
            remedy = "Delete it and download it again"
        else:
            for afresh in (False, True):  # The hub's client would hand out a spoilt copy for ever.
                if self._is_intact(source := self.download(name, afresh)):
                    return source
            remedy = "Nor did a second download. Check your proxy, use --model-dir"
        raise ModelError(
            f"{source} does not have the checksum of {self.repository}. "
            f"{remedy}, or {self.way_out}."
        )

    def _is_intact(self, source: Path) -> bool:
        try:
            with open(source, "rb") as file:
                checksum = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise ModelError(
                f"Cannot read {source}: {error.strerror}. Put the {source.name} of "
                f"{self.repository} there, or {self.way_out}."
            ) from None
        return checksum == self.checksums[source.name]

    def download(self, name: str, afresh: bool = False) -> Path:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download

        try:
            # A commit hash as the revision lets the hub's client answer from its cache, offline.
            # The models are public, so the user's token stays at home.
            return Path(
                hf_hub_download(
                    self.repository,
                    name,
                    revision=self.revision,
                    force_download=afresh,
                    token=False,
                )
            )
        except Exception as error:  # The client passes on the errors of its transport.
            raise ModelError(
                f"Cannot fetch {self.repository} from the Hugging Face hub "
                f"({type(error).__name__}). Check the connection, name a folder that holds "
                f"{Path(self.subfolder, name)} with --model-dir, or {self.way_out}."
            ) from error

    def keep(self, name: str, content: bytes) -> None:
        """Put a file in the cache, whole or not at all."""
        target = cached(name)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                draft = Path(scratch, name)
                draft.write_bytes(content)
                draft.replace(target)
        except OSError as error:
            raise ModelError(
                f"Cannot store the model in {target.parent}: {error.strerror}. Set LOOKALIKE_CACHE "
                f"to a folder with {len(content) // 10**6 + 10} MB free, or {self.way_out}."
            ) from None


class Network:
    """A cached graph. Safe to share between threads.

    It takes one image at a time, since int8 activations are scaled by whatever shares their batch.
    """

    def __init__(self, pretrained: Pretrained, graph: str, build: Callable[[], None]) -> None:
        """`build` puts the graph in the cache, and is called if it is missing or spoilt there."""
        self._pretrained, self.graph, self._build = pretrained, graph, build
        self._sessions: dict[int, Any] = {}  # by their number of threads
        self._lock = threading.Lock()
        _networks.add(self)

    def load(self) -> None:
        self._session()

    def run(self, values: "np.ndarray") -> Floats:
        """On the cores that are lent. The result is the same on any number."""
        output: Floats = self._session().run(None, {"input": values})[0]
        return output

    def end_threads(self) -> None:
        with self._lock:
            self._sessions = {1: self._sessions[1]} if 1 in self._sessions else {}

    def _session(self) -> Any:
        threads = min(lent_cores(), _MOST_THREADS)
        with self._lock:
            if threads not in self._sessions:
                try:
                    self._sessions[threads] = self._open(threads)
                except ModelError:
                    self._build()
                    self._sessions[threads] = self._open(threads)
            return self._sessions[threads]

    def _open(self, threads: int) -> Any:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, when the library is imported.
        import onnxruntime as runtime

        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        # Its threads share their cores with the rest of a query, so they must sleep as they wait.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4
        path = cached(self.graph)
        try:
            return runtime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no base class of their own.
            raise ModelError(
                f"Cannot load {path} ({error}). Upgrade onnxruntime, or {self._pretrained.way_out}."
            ) from error


def _end_threads() -> None:
    """A forked child would wait for ever for threads that it does not have."""
    for network in list(_networks):
        network.end_threads()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_end_threads)


def cut_patches(pixels: Bytes, grid: Size, patch: int, mean: Floats, deviation: Floats) -> Floats:
    """An image squeezed into a grid, as one row of standardised pixels for each patch."""
    columns, rows = grid
    cells = resized(pixels, (columns * patch, rows * patch)).reshape(rows, patch, columns, patch, 3)
    patches = cells.transpose(0, 2, 4, 1, 3).astype(np.float32, order="C").reshape(-1, 3, patch**2)
    patches -= mean[:, None]
    patches /= deviation[:, None]
    return patches.reshape(rows * columns, -1)
