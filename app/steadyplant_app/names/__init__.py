"""Renaming, which is the same for everything that is stored."""
