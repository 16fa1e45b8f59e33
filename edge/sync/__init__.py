"""Keeps a node's gallery in sync with a shared gallery in PostgreSQL.

A node decides from its own SQLite file alone. Before it decides on a passage, it fetches the shared vessels that look
similar. It exchanges changes afterwards. So a node that is cut off works as it would without a shared gallery.
"""
