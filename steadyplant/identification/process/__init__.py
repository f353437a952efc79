"""Fitting the `process` family. Every training starts with it, for levels, noise and intervals."""
