"""Version 4: the spellings of watched names. The script calls functions that `database.migrate` registers."""

SCRIPT = """
    CREATE TABLE watched_spellings (
        spelling TEXT NOT NULL,
        entry INTEGER NOT NULL REFERENCES watchlist (number) ON DELETE CASCADE,
        PRIMARY KEY (spelling, entry)
    ) WITHOUT ROWID;
    CREATE INDEX spellings_by_entry ON watched_spellings (entry);
    CREATE TABLE listed AS SELECT number, label, note, find_mmsi(label) AS mmsi FROM watchlist WHERE kind = 'name';
    DELETE FROM watchlist WHERE kind = 'name';
    INSERT INTO watchlist
        SELECT number, iif(mmsi, 'mmsi', 'name'), iif(mmsi, printf('%09d', mmsi), folded(label)),
               iif(mmsi, printf('MMSI %09d', mmsi), label), note
        FROM listed WHERE true ORDER BY number
        ON CONFLICT (kind, key) DO UPDATE
        SET note = iif(instr(note, excluded.note), note, ltrim(note || char(10) || excluded.note, char(10)));
    INSERT OR IGNORE INTO watched_spellings
        SELECT spelling.value, watchlist.number
        FROM listed CROSS JOIN watchlist ON kind = 'name' AND watchlist.key = folded(listed.label),
             json_each(spellings(listed.label)) AS spelling;
    DROP TABLE listed;
"""
