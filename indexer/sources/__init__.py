"""Finds the files to index, and what has changed among them."""
