"""What one partition keeps in a store: its position, users, timers, spend and totals."""
