"""Lifts and sinks candidates by labels, preferences, feedback and words."""
