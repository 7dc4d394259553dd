"""Kernels: plain loops that Numba compiles once, keeps on disk, and runs without the GIL.

A kernel's annotations are its signature. It checks no bounds. It may use only its own file's
constants and helpers, `bit_count` and `prefetch`, since Numba renews its copy only when that file
changes.
"""

import logging
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, update_wrapper
from importlib import import_module
from typing import Annotated, Any, Generic, ParamSpec, TypeVar, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from indexer.aliases import T
from indexer.arrays import Bools, Bytes, Doubles, Floats, Ints, SignedBytes
from indexer.cache import cached

# Contiguous arrays, with their number of dimensions. They are only read, unless marked.
WRITTEN = "written"
Bools1 = Annotated[Bools, 1]
Bytes1 = Annotated[Bytes, 1]
Bytes2 = Annotated[Bytes, 2]
Doubles1 = Annotated[Doubles, 1]
Doubles2 = Annotated[Doubles, 2]
Floats1 = Annotated[Floats, 1]
Floats2 = Annotated[Floats, 2]
Floats3 = Annotated[Floats, 3]
Ints1 = Annotated[Ints, 1]
Ints2 = Annotated[Ints, 2]
Shorts2 = Annotated[NDArray[np.int16], 2]
SignedBytes1 = Annotated[SignedBytes, 1]
SignedBytes2 = Annotated[SignedBytes, 2]
Words1 = Annotated[NDArray[np.uint64], 1]
Words2 = Annotated[NDArray[np.uint64], 2]

# When one kernel has to be compiled, all are, so that the user waits only once.
MODULES = (
    "indexer.media.resampling",
    "indexer.features.extractors.extrema",
    "indexer.features.extractors.patches",
    "indexer.encoding.keypoints",
    "indexer.encoding.vocabulary",
    "indexer.encoding.signatures",
    "indexer.store.postings",
    "search.candidates.best",
    "search.candidates.embedding",
    "search.verify.correspondences",
    "search.verify.voting",
    "search.verify.fitting",
    "search.verify.geometry",
    "search.verify.overlap",
    "search.verify.agreement",
    "search.verify.thorough.pairing",
    "search.duplicates.glances",
)
COMPILING = (
    "Compiling Lookalike's kernels for this processor. This takes about half a minute, once."
)

# Sums may be reordered, which lets loops use vector instructions. NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "nsz", "reassoc"}, "error_model": "numpy"}

P = ParamSpec("P")
Function = TypeVar("Function", bound=Callable[..., Any])

_kernels: list["kernel[..., Any]"] = []
_new_helpers: list[Callable[..., Any]] = []
_loading = threading.RLock()


class _NotOnDiskError(BaseException):
    """Not an Exception, so that Numba lets it pass."""


class kernel(Generic[P, T]):
    """Marks a function to be run compiled. Numba is imported only when one is first needed."""

    def __init__(self, function: Callable[P, T]) -> None:
        update_wrapper(self, function)
        self.function = function
        self._compiled: Callable[P, T] | None = None
        _kernels.append(self)

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> T:
        return (self._compiled or self.load())(*arguments, **keywords)

    def load(self) -> Callable[P, T]:
        with _loading:
            if self._compiled is None:
                try:
                    self._compiled = _from_disk(self.function)
                except _NotOnDiskError:
                    _compile_all(self.function)
                    return self.load()
            return self._compiled


def helper(function: Function) -> Function:
    """Marks a function that the kernels of its file call."""
    _new_helpers.append(function)
    return function


def bit_count(value: Any) -> Any:
    """The bits that are set in an unsigned number. In a kernel, this is one instruction."""
    return np.bitwise_count(value)


def prefetch(values: "np.ndarray", at: Any) -> None:
    """In a kernel, starts to bring a value of a flat array from memory, and does not wait."""


def load_kernels() -> None:
    """Make those of the modules imported so far ready to run."""
    for each in list(_kernels):
        each.load()


@cache
def announce(message: str) -> None:
    """Once, however many workers report it."""
    logging.getLogger("lookalike").warning(message)


def _from_disk(function: Callable[P, T]) -> Callable[P, T]:
    from numba.core import event

    class Refusal(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"].py_func is function:
                raise _NotOnDiskError

        def on_end(self, ended: Any) -> None:
            pass

    with event.install_listener("numba:compile", Refusal()), _without_the_compiler():
        try:
            return _built(function)
        except (EOFError, pickle.UnpicklingError):  # as a power cut can leave it
            # With nothing to compile yet, this only empties its cache.
            _dispatcher(function).recompile()
            raise _NotOnDiskError from None


@contextmanager
def _without_the_compiler() -> Iterator[None]:
    """Numba would import all of its compiler, to load code that needs only its runtime."""
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.registry import cpu_target
    from numba.core.runtime import rtsys

    with global_compiler_lock:  # so that nothing else is compiled meanwhile
        rtsys.initialize(context := cpu_target.target_context)
        context.refresh = lambda: None
        try:
            yield
        finally:
            del context.refresh


def _compile_all(wanted: Callable[..., Any]) -> None:
    """Processes take turns, so one compiles and the others find its work on disk."""
    from filelock import FileLock
    from numba.extending import register_jitable

    folder = _dispatcher(wanted).stats.cache_path
    nowhere = " No folder can keep them, so it will happen again: set LOOKALIKE_CACHE to one."
    announce(COMPILING + ("" if folder else nowhere))
    for name in MODULES:
        import_module(name)
    _teach_instructions()
    while _new_helpers:
        register_jitable(**_OPTIONS)(_new_helpers.pop())
    with ExitStack() as turn:
        with suppress(OSError, RuntimeError):  # Without the lock, work is only done twice.
            turn.enter_context(FileLock(cached("kernels.lock")))
        for each in _kernels:
            with suppress(_NotOnDiskError):
                each._compiled = each._compiled or _from_disk(each.function)
            each._compiled = each._compiled or _built(each.function)


def _built(function: Callable[P, T]) -> Callable[P, T]:
    hints = get_type_hints(function, include_extras=True)
    dispatcher = _dispatcher(function)
    dispatcher.compile(tuple(_numba_type(hints[name]) for name in hints if name != "return"))
    dispatcher.disable_compile()
    compiled: Callable[P, T] = dispatcher
    return compiled


def _dispatcher(function: Callable[..., Any]) -> Any:
    """Numba keeps its work beside the source, in the user's home, or else in our cache."""
    import numba

    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # It has no such folder.
        dispatcher.enable_caching()
        return dispatcher
    usual = numba.config.CACHE_DIR
    with suppress(RuntimeError):
        numba.config.CACHE_DIR = str(cached("kernels").absolute())
        dispatcher.enable_caching()
    numba.config.CACHE_DIR = usual
    return dispatcher


def _numba_type(hint: Any) -> Any:
    import numba

    if hint in (int, float, bool):
        return numba.typeof(hint())
    if hasattr(hint, "_fields"):  # a NamedTuple of numbers
        return numba.typeof(hint(*(kind() for kind in get_type_hints(hint).values())))
    array, dimensions, *marks = get_args(hint)
    item = numba.from_dtype(np.dtype(get_args(get_args(array)[1])[0]))
    return numba.types.Array(item, dimensions, "C", readonly=WRITTEN not in marks)


@cache
def _teach_instructions() -> None:
    from llvmlite import ir
    from numba.core import cgutils, types
    from numba.extending import intrinsic, overload

    def typed(_: Any, value: Any) -> Any:
        return value(value), lambda context, builder, signature, values: builder.ctpop(values[0])

    instruction = intrinsic(typed)
    overload(bit_count, strict=False)(lambda value: lambda value: instruction(value))

    def emit_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # data, to read soon

    hint = intrinsic(lambda _, values, at: (types.void(values, at), emit_prefetch))
    overload(prefetch, strict=False)(lambda values, at: lambda values, at: hint(values, at))
