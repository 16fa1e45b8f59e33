"""Adapts a bundle to one site, from what its gallery holds."""
