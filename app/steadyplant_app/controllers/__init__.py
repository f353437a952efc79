"""Predictive controllers, and their steps."""
