"""`sink`: the flat tables, kept current in PostgreSQL."""
