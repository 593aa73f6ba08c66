"""Schemes that get honest predictions from a dataset, and checks of what they assume."""
