"""Finds which parts are worth a closer look."""
