"""What operating systems and file servers each do in their own way."""

import ctypes
import os
import re
import stat
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from indexer.store.records import Stamp

# Bins, snapshots and thumbnails, of Windows, of macOS's zips, and of Synology's and QNAP's servers.
_SYSTEM_FOLDERS = {
    "$recycle.bin", "recycler", "system volume information", "__macosx",
    "@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot",
}  # fmt: skip
_JUNCTION = 0xA0000003  # the reparse tag of a junction, or of a drive mounted on a folder


def reason_to_hide_name(name: str) -> str | None:
    if name.startswith("."):
        return "macOS metadata file" if name.startswith("._") else "hidden"
    return "a system folder" if name.casefold() in _SYSTEM_FOLDERS else None


def reason_to_hide(entry: os.DirEntry[str]) -> str | None:
    """Why a file manager would not show an entry as one of the user's files, or None."""
    if reason := reason_to_hide_name(entry.name):
        return reason
    status = entry.stat(follow_symlinks=False)
    on_windows = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN
    return "hidden" if on_windows or getattr(status, "st_flags", 0) & stat.UF_HIDDEN else None


def is_link(entry: os.DirEntry[str]) -> bool:
    tag = getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0)
    return entry.is_symlink() or tag == _JUNCTION


def mount_points() -> set[str]:
    """As Linux lists them. A bind mount may have the same device number as its parent."""
    with suppress(OSError):
        lines = Path("/proc/self/mounts").read_bytes().splitlines()
        escaped = (line.split(b" ")[1] for line in lines)
        octal = re.compile(rb"\\([0-7]{3})")
        return {os.fsdecode(octal.sub(lambda m: bytes([int(m[1], 8)]), path)) for path in escaped}
    return set()


def stamp_of(path: str, status: os.stat_result) -> Stamp:
    stamp = Stamp.of(status)
    if sys.platform == "win32":  # There, Python's st_ctime is when the file was made.
        stamp = stamp._replace(changed=_change_time(path) or stamp.changed)
    return stamp


if sys.platform == "win32":
    from ctypes import wintypes

    _READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING, _BASIC_INFO = 0x80, 7, 3, 0

    @cache
    def _kernel() -> Any:
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateFileW.restype = wintypes.HANDLE
        return kernel

    def _change_time(path: str) -> int:
        """In Windows' own units, or 0 where the file system keeps none."""
        kernel, times = _kernel(), (ctypes.c_int64 * 5)()  # made, read, written, changed
        opened = kernel.CreateFileW(
            path, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, 0, None
        )
        handle = wintypes.HANDLE(opened)  # On a failure, the next two calls do nothing.
        kernel.GetFileInformationByHandleEx(handle, _BASIC_INFO, times, ctypes.sizeof(times))
        kernel.CloseHandle(handle)
        return int(times[3])
