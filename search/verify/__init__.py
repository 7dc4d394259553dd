"""Decides whether a part shows the same thing as the query, and whether it is a copy."""
