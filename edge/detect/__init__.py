"""Finds the vessels in a frame."""
