"""Decides who a track is: a known vessel, a new one, or not yet clear."""
