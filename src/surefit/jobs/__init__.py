"""What the commands do, from files to results. Nothing here prints or exits."""
