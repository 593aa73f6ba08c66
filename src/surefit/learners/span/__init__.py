"""The span machine: least squares with a kernel that is tuned by its own left-out loss."""
