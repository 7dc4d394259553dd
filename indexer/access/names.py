"""How images and sources are named. Each has a path, a URL, or `key:` and the caller's key.

An archive is named as a folder is, so that its members lie under it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from indexer.aliases import StrPath
from indexer.errors import InputError

KEY_PREFIX = "key:"
LONGEST_KEY = 1024  # characters, as for an object in S3
ARCHIVE_SUFFIXES = (".zip", ".cbz", ".tar", ".tar.gz", ".tgz")

_URL = re.compile(r"[a-z][a-z0-9+-]+://", re.IGNORECASE)
# Before an @, these name a container or a user. Elsewhere it may well be a token.
_NAMED_BEFORE_HOST = ("abfs", "abfss", "az", "sftp", "smb", "ssh")
_NOT_IN_A_KEY = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


def is_url(path: str) -> bool:
    return bool(_URL.match(path))


def is_archive(path: str) -> bool:
    """By its name alone."""
    return path.lower().endswith(ARCHIVE_SUFFIXES)


def key_of(path: str) -> str | None:
    return path.removeprefix(KEY_PREFIX) if path.startswith(KEY_PREFIX) else None


def id_in(name: str) -> int | None:
    """The number in id:17."""
    return int(found[1]) if (found := re.fullmatch(r"id:([0-9]{1,18})", name)) else None


def is_valid_key(key: object) -> bool:
    is_text = isinstance(key, str) and key.strip() and len(key) <= LONGEST_KEY
    return bool(is_text) and not _NOT_IN_A_KEY.search(str(key))


def path_of_key(key: str) -> str:
    if not is_valid_key(key):
        raise InputError(
            f"{key!r:.80} cannot be a key. Give a string of 1 to {LONGEST_KEY:,} characters, with "
            "no control characters."
        )
    return KEY_PREFIX + key


def store_of(path: str) -> str:
    """A URL's scheme and bucket or host, and nothing for any other name."""
    return "/".join(path.split("/")[:3]) if is_url(path) else ""


def separator_in(path: str) -> str:
    """Of a stored name, which may come from another operating system."""
    return "/" if path.startswith(("/", KEY_PREFIX)) or is_url(path) else "\\"


def spelled(given: StrPath) -> str:
    """What a user wrote, with a URL in its one spelling. One that may hold a secret is refused."""
    text = os.fspath(given)
    scheme, mark, rest = text.partition("://")
    if not mark or os.sep in scheme or text.startswith(KEY_PREFIX):
        return os.path.expanduser(text)
    if (scheme := scheme.lower()) == "file":
        return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(rest, errors="surrogateescape"))
    user, at, _ = rest.partition("/")[0].rpartition("@")
    has_password = re.match(r"[^/@]*:(?!\d+(/|$))[^@]*@", rest)  # which may hold a slash
    if has_password or "?" in rest or (at and (":" in user or scheme not in _NAMED_BEFORE_HOST)):
        raise InputError(
            f"The {scheme}:// address has a user, a password or a query, which the index would "
            "keep. Leave that out, and put credentials in the environment, as AWS_PROFILE does."
        )
    if "::" in text or not rest.strip("/"):
        raise InputError(f"Give the {scheme.split(':')[-1]}:// address of one bucket or folder.")
    return f"{'s3' if scheme == 's3a' else scheme}://{rest.rstrip('/')}"


def source_name(given: StrPath) -> str:
    """Its URL or its real path. A link to a file keeps its own name, which tells its kind."""
    if is_url(name := spelled(given)):
        return name
    if os.path.islink(name) and not os.path.isdir(name):
        folder, own = os.path.split(os.path.abspath(name))
        return os.path.join(os.path.realpath(folder), own)
    return os.path.realpath(name)


def spellings(given: str) -> list[str]:
    """The names under which the index may know what a user wrote, with and without links."""
    if is_url(given) or given.startswith(KEY_PREFIX) or "\0" in given:
        return [given]
    absolute = os.path.abspath(given)
    parent, name = os.path.split(absolute)
    return [absolute, os.path.join(os.path.realpath(parent), name), os.path.realpath(given), given]


class PathSet:
    """Tells quickly whether a path is, or lies inside, one of some folders."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_stem = {path.rstrip(separator_in(path)): path for path in paths}

    def __contains__(self, path: str) -> bool:
        return any(self.around(path))

    def around(self, path: str) -> Iterator[str]:
        """Those of the folders that it lies in, the innermost first."""
        separator, found = separator_in(path), "yes" if self._by_stem else ""
        while found:
            if path in self._by_stem:
                yield self._by_stem[path]
            path, found, _ = path.rpartition(separator)

    def around_any(self, paths: Iterable[str]) -> set[str]:
        return {folder for path in paths for folder in self.around(path)}
