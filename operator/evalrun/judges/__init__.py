"""Scores trials: one scorer for each kind of judge, and the panel that asks them."""
