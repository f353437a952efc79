"""Bearer tokens, which are made and revoked from the command line."""
