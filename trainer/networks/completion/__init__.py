"""Temporal variational completion of partly seen hulls."""
