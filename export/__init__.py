"""Turns checkpoints into a model bundle, and checks that each graph agrees with PyTorch."""
