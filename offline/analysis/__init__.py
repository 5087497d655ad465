"""What a history or a path table shows: its summary, paths, intervals and tables."""
