"""The worker: it claims jobs from the store and runs each in a process of its own."""
