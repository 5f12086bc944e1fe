"""OpenRouter: its catalogue, keys, guardrails, routing and generation records."""
