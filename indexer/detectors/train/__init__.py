"""Trains a detector from examples."""
