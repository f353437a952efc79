"""Whether a model is right, as far as its data can tell. A certificate only says that it is stable."""
