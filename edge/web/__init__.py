"""The operator's console, and the HTTP API under it."""
