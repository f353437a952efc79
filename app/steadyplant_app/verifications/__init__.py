"""Scenario bounds on a stored model: reachable sets, robustness, and its mismatch with the plant."""
