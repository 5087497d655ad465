"""Shops that log only site visits, orders and daily spend."""
