"""Reads data sets, and makes training examples from their photographs."""
