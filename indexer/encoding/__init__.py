"""Turns features into the words, signatures and codes that an index stores."""
