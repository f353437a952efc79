"""The soft sensor: estimates and forecasts from live rows."""
