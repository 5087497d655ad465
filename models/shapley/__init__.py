"""Shapley values, and the `shapley` model that is built on them."""
