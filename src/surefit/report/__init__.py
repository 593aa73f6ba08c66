"""What people read: summaries of a model, as data, as terminal text and as a page."""
