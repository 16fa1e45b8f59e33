"""Turns checkpoints into a model bundle, and proves that each graph agrees with PyTorch."""
