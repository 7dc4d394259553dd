"""Writes results for people: text, tables, pages and maps."""
