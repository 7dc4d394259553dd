"""Trains a predictor for each categorical field."""
