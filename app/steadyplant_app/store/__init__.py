"""The SQL store, which holds everything: SQLite in one process tree, PostgreSQL for a site."""
