"""Certificates of stability.

The checker is `models.checker` and what it imports: the families' equations and checks, the step graph, and
all of this package but `search`, `gain_search` and `semidefinite`. Those three look for witnesses, and a
fault in them can lose a certificate but not forge one.
"""
