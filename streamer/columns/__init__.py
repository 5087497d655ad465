"""Totals as columns of numbers, in which millions of them are stored and summed."""
