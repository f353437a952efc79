"""Arrays, schemas, records and the names of signals: what every other package builds on."""
