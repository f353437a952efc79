"""Scores of a stored model on another dataset."""
