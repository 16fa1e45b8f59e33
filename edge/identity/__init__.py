"""Who each passage was: derived from what was seen and what was said, and corrected by saying more."""
