"""The placement check of `hullprint doctor`: how many of the vessels in a view can be identified, and why not."""
