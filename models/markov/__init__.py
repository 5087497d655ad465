"""Markov attribution: a chain's counts, its order, and exact removal effects."""
