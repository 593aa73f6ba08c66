"""Gradient-boosted trees on binned columns, with one model for each fold."""
