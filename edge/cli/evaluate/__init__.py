"""Measures the daemon and its models against labels. docs/quality.md defines the figures."""
