"""Answers queries. pipeline.py gives the steps in order, and each folder holds one of them."""
