"""Large tables, for any learner: nearest rows, cells, and the columns that matter."""
