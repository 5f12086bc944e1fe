"""Codex as the agent under test, and as a judge."""
