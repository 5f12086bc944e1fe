"""The three kinds as pydantic models, and the vocabulary that every layer shares."""
