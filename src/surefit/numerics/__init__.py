"""What every other package builds on: arrays, compilation, threads, errors and formatting."""
