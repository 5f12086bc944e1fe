"""A thin Kubernetes client that speaks plain dicts."""
