"""Uploaded plant logs."""
