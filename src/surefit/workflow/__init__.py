"""What joins the parts: from a table to a certified model."""
