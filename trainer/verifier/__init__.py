"""Trains the verifier, which says whether a crop shows one whole vessel."""
