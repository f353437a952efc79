"""One module for each command, named after it, with a function `command` or a group `app`.

A module imports what it needs inside its functions, so that `--help` answers at once.
"""
