"""Support vector machines that choose their own C and kernel."""
