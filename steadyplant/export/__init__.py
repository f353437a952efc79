"""Models in and out of the program."""
