"""A decision tree that chooses its own size."""
