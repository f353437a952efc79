"""Linear models around an equilibrium of a stored model."""
