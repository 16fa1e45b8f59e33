"""The training loop and its checkpoints, shared by every model."""
