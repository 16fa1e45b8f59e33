"""Adapts a bundle to one site, by training on the tracks in the site's gallery."""
