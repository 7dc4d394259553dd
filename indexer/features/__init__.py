"""Turns an image file into pixels, local features and an embedding."""
