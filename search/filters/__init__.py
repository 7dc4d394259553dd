"""Parses conditions, and finds the images that meet them. A new filter goes here."""
