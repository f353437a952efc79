"""From a model to a controller: observers, linearisation, predictive control and closed-loop runs."""
