"""Figures as plain data, which notebooks, the web pages and the report all draw."""
