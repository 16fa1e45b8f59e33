"""The shared gallery in PostgreSQL."""
