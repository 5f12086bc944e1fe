"""OpenRouter: routing and its audit, the catalogue, and the keys that a plan mints."""
