"""Keeps a node's gallery in sync with a shared gallery in PostgreSQL.

Nodes exchange what they have seen and said, and each derives the identities itself. A node decides from its own SQLite
file alone, after it has fetched the vessels that a passage may be. So one that is cut off simply works on.
"""
