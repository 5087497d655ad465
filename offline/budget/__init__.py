"""Budget plans from a summary."""
