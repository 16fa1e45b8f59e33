"""The `hullprint` command."""
