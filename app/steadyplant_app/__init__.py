"""The HTTP service: one package for each resource, on the shared pieces in `store` and `http`."""
