"""The flow function of a model in continuous time."""
