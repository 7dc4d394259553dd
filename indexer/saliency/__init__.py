"""Finds a picture's subject."""
