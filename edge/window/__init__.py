"""Chooses the K crops of a track that show its hull best."""
