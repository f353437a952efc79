"""Plans of plant tests. They take a few seconds, and are not stored."""
