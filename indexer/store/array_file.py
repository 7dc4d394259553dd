"""Named arrays in one file: a run of .npy records, the first of which lists the names."""

import io
import math
import mmap
import threading
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib import format as npy

from indexer.arrays import Arrays
from indexer.store.conversions import Role, upgrade_arrays
from indexer.store.files import IndexFolder, StoredFile, Write

_ALIGNMENT = 64

# NumPy parses headers with `ast`, in which two threads at once raise SystemError before 3.11.8.
_parsing_headers = threading.Lock()


def write_file(folder: IndexFolder, suffix: str, arrays: Arrays) -> StoredFile:
    whole = {name: [array] for name, array in arrays.items()}
    return folder.write(suffix, lambda write: write_arrays(write, whole))


def read_file(folder: IndexFolder, file: StoredFile, role: Role, thorough: bool = True) -> Arrays:
    """The arrays as the current format has them. `thorough` verifies the checksum first."""
    try:
        return upgrade_arrays(read_arrays(folder.map(file, thorough)), role, file.format)
    except (ValueError, KeyError, SyntaxError) as error:
        raise folder.damaged(file) from error


def write_arrays(write: Write, arrays: Mapping[str, Sequence["np.ndarray"]]) -> None:
    """Store each array from its parts, which are joined along the first axis as they stream by."""
    for parts in ([np.array(list(arrays))], *arrays.values()):
        shape = (sum(map(len, parts)), *parts[0].shape[1:])
        header = io.BytesIO()
        described = {"descr": npy.dtype_to_descr(parts[0].dtype), "fortran_order": False}
        npy.write_array_header_1_0(header, {**described, "shape": shape})
        write(header.getvalue())
        for part in parts:
            write(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        write(bytes(-sum(part.nbytes for part in parts) % _ALIGNMENT))


def read_arrays(mapped: mmap.mmap) -> dict[str, "np.ndarray"]:
    """Views of the mapped file. NumPy refuses to make object arrays this way, so no code runs."""

    def next_array() -> "np.ndarray":
        npy.read_magic(mapped)
        with _parsing_headers:
            shape, _, dtype = npy.read_array_header_1_0(mapped)
        array = np.frombuffer(mapped, dtype, math.prod(shape), mapped.tell()).reshape(shape)
        mapped.seek(array.nbytes + -array.nbytes % _ALIGNMENT, io.SEEK_CUR)
        return array

    return {str(name): next_array() for name in next_array()}
