"""Reads the names and numbers that are painted on hulls. docs/text.md says how well."""
