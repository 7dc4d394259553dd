"""Runs a job for each file, in local processes or on a Dask cluster."""
