"""MCFormer: the multi-scale correlation-aware transformer."""
