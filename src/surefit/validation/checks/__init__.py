"""Checks that rows are independent draws. Each names what it found, and what to do about it."""
