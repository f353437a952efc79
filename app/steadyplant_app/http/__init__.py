"""What every route shares: guards, access, limits, errors and paging."""
