"""Version 3: the snapshots that have been decided."""

SCRIPT = """
    CREATE TABLE snapshots ( -- those that have been decided
        number INTEGER PRIMARY KEY,
        camera TEXT NOT NULL,
        file TEXT NOT NULL,
        version TEXT NOT NULL,
        digest TEXT NOT NULL,
        UNIQUE (camera, file)
    );
"""
