"""Reaches the bytes of a file: on a disk, in an archive, in object storage, or in the index."""
