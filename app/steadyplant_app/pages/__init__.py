"""The web pages and the report. They only read; their forms are sent to the routes under /v1."""
