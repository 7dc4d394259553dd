"""Trains the vocabulary and the hashes."""
