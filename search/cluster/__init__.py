"""Searches indexes that are open on the workers of a Dask cluster."""
