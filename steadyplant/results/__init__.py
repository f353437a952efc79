"""What the methods of a model return: the schemas of the HTTP API, able to show and draw themselves."""
