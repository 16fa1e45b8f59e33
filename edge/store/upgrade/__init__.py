"""Converts the galleries that earlier releases stored."""
