"""Long work. The job row is the truth; the broker only says that there is something to do."""
