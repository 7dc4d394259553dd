"""Reads label tables, and trains a predictor for each categorical field."""
