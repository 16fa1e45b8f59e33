"""Measures how well trained models rank vessels that they were not trained on."""
