"""Signed gains and step responses of a stored model."""
