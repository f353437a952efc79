"""The `steadyplant` command."""
