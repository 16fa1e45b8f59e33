"""Version 13: the fleet list."""

SCRIPT = """
    CREATE TABLE fleet (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL UNIQUE, -- its first registration, or else its name
        name TEXT,
        registration TEXT
    );
    CREATE TABLE fleet_keys ( -- each way in which an entry may be painted
        key TEXT NOT NULL,
        entry INTEGER NOT NULL REFERENCES fleet (number) ON DELETE CASCADE,
        kind TEXT NOT NULL, -- name or registration
        PRIMARY KEY (key, entry)
    ) WITHOUT ROWID;
    CREATE INDEX fleet_keys_by_entry ON fleet_keys (entry);
"""
