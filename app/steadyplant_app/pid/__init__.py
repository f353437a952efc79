"""PID loops on a stored model, with their certificates."""
