"""Brings an index up to date. Every command that changes an index runs here."""
