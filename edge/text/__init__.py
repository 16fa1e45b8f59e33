"""Reads the names and numbers that are painted on hulls. docs/names.md describes it."""
