"""Wires the layers together into the pipeline and the daemon."""
