"""Trains the learned saliency method."""
