"""Finds the boxes in a picture that hold a thing of one kind."""
