"""The papers' ablation studies: each module is switched off, and each size is varied."""
