"""The inference wire formats. Each module reads a request and writes an answer, whole or as events."""
