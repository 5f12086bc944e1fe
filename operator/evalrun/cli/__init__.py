"""The `evalrun` command. Each module imports what it needs only when its command runs."""
