"""The learners: each fits a Model, and chooses its own capacity."""
