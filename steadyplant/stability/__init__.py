"""Certificates of stability.

The checker is `certificate.issue`, the families' `check` modules, and what they import from here:
`rounding`, `intervals`, `proof`, `comparison`, `quadratic` and `composition`. It trusts nothing else.
`search` and `certify` look for witnesses; a fault in them can lose a certificate but not forge one.
"""
