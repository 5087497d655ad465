"""Daily spend, from plain tables and from ad platforms' exports."""
