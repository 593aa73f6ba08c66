"""What release 0.1.0 offered. Later versions may add to it, and take nothing away."""
