"""The watchlist, and the alerts that it raises."""
