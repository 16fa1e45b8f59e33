"""Chooses the K crops of a track that say most about its hull."""
