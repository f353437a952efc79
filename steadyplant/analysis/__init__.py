"""What a model does: equilibria, linearisation, step responses and scores."""
