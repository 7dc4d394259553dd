"""Turns the bytes of a file into parts and pixels. A new file format goes here."""
