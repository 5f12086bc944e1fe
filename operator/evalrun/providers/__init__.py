"""Model ids, credentials by role, calls to providers, and prices."""
