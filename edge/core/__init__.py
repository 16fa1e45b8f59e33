"""Records, settings and errors that every layer uses."""
