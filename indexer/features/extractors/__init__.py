"""The local extractors."""
