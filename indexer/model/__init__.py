"""Applies a trained model, in the same way to queries and to the collection."""
