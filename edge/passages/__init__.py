"""The passage in view: its window, when to match it, and when to read its paint."""
