"""Turns two windows into evidence that they show one vessel. Training scores with this code too."""
