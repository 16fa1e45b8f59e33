"""AIS: names for the vessels that transmit, and alerts for those that do not. None of it runs unless it is set."""
