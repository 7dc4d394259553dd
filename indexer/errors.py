"""Expected failures. Each message names the cause and the fix."""


class LookalikeError(Exception):
    """Base class of every failure that Lookalike expects and can explain."""


class InputError(LookalikeError):
    """An argument, a folder or a ground-truth file cannot be used."""


class ImageError(LookalikeError):
    """An image cannot be read or decoded."""


class ModelError(LookalikeError):
    """The embedding model cannot be fetched or loaded."""


class IndexNotFoundError(LookalikeError):
    """There is no Lookalike index at the given path."""


class IndexBusyError(LookalikeError):
    """Another process is writing to the index."""


class IndexDamagedError(LookalikeError):
    """A file of the index is missing or is not what was written."""


class IndexVersionError(LookalikeError):
    """The index was written by a newer Lookalike."""


class StorageError(LookalikeError):
    """The disk is full, read-only or failing."""


class SourceOfflineError(LookalikeError):
    """An indexed folder is missing or suddenly empty."""


class WorkerError(LookalikeError):
    """Worker processes cannot be started."""
