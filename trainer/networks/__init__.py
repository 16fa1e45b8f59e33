"""The identity networks. docs/papers.md maps each equation to its module."""
