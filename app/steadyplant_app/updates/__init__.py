"""A model brought up to date from a later log, and compared with the one that it came from."""
