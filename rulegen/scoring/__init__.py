"""Predictions, rule statistics and metrics."""
