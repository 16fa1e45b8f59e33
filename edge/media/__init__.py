"""The full frame and the clip of each passage, which the user docs call its evidence."""
