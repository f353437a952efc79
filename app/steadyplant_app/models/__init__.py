"""Models: trained here, imported, or certified anew for another range."""
