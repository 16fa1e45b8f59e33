"""Photographs in, training examples out."""
