"""Event files as one history: checked, linked, sorted by time and dealt into cohorts."""
