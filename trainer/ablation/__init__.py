"""The papers' ablations: each module off, each size varied."""
