"""A model: its definition, certificate, report, simulation and file."""
