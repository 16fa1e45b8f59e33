"""One gallery for many nodes, in PostgreSQL.

A node decides from its own SQLite file alone. It borrows the vessels that a track is like before it decides, and
exchanges changes afterwards. So a node that is cut off goes on as it would without a shared gallery.
"""
