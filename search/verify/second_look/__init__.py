"""Compares the pixels of two files, where what the index stores leaves doubt."""
