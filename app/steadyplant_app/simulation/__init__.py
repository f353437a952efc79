"""Running a stored model on inputs given as JSON or CSV."""
