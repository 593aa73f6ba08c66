"""From files and data frames to the numbers that a learner takes."""
