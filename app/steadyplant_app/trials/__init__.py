"""Closed-loop runs of a controller against a stored model."""
