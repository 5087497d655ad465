"""Daily spend, from plain tables and ad platforms' exports, and the experiments that test it."""
