"""Compares whole collections: groups of copies, leaks, and pairs for 3D reconstruction."""
