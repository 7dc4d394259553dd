"""Turns pixels into local features, an embedding, a thumbnail and motion."""
