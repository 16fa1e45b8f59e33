"""Copies what was seen, and the lists, from a released gallery, attached as `old`, into an empty one of today."""

import json
import sqlite3

from edge.core.command_line import progress
from edge.core.mmsi import find_mmsi
from edge.core.names import folded, spellings

# These have kept their columns, or only gained some. Each comes after those that it refers to.
UNCHANGED = """media unwanted_files crossings stays visits moorings fleet fleet_keys watchlist watchlist_links
               watched_spellings alerts areas non_vessels landmarks snapshots footage_read outbox destinations
               notifications"""

# The tables that format 1 or 2 lacks, with the columns that are read.
ADDED = {
    "facts": "name, value",
    "evidence": "number, track_id, at, seen, candidates, doubted",
    "evidence_crops": "track_id, position, placement, jpeg",
    "corrections": "number, at, data, undo",
    "photographs": "track_id, vessel_id, album",
    "spare_descriptions": "view_id, model_id, search_key, description",
    "saved_views": "number, view_id, vessel_id, track_id, model_id, search_key, description, stamp",
    "saved_crops": "saved_view, position, placement, jpeg",
    "text_patches": "track_id, position, jpeg",
    "merged_watches": "gone_id, gone_note, added_entry",
    "unshared": "sequence, kind, key",
}

# `kept_views` also has those that a merge put aside for its undo. `placed` has every passage, view and photograph.
CONVERSION = """
    INSERT OR IGNORE INTO metadata SELECT * FROM old_facts WHERE name NOT IN ('sightings', 'doubts', 'picture_bytes');
    CREATE TEMP TABLE kept_views (track_id TEXT PRIMARY KEY, vessel_id TEXT, view_id INTEGER, saved INTEGER);
    INSERT INTO kept_views SELECT track_id, vessel_id, id, NULL FROM old.views;
    INSERT OR IGNORE INTO kept_views
        SELECT track_id, coalesce(merged_into, id), view_id, saved.number FROM old_saved_views saved
        JOIN old.vessels ON id = saved.vessel_id LEFT JOIN passages USING (track_id)
        WHERE stamp NOT NULL AND (camera IS NULL OR passages.vessel_id = coalesce(merged_into, id));

    INSERT INTO observations (track_id, at, bytes, is_lasting)
        SELECT track_id, at, 0, 0 FROM old_evidence
        UNION ALL SELECT track_id, coalesce(last_at, enrolled_at), 0, 1 FROM kept_views
        JOIN old.vessels ON id = kept_views.vessel_id LEFT JOIN passages USING (track_id)
        WHERE track_id NOT IN (SELECT track_id FROM old_evidence) ORDER BY 2;
    INSERT INTO crops SELECT track_id, position, placement, jpeg FROM old.crops JOIN old.views ON id = view_id;
    INSERT INTO crops SELECT track_id, position, placement, jpeg FROM old_saved_crops
        JOIN kept_views ON saved = saved_view;
    INSERT INTO crops SELECT * FROM old_evidence_crops WHERE track_id NOT IN (SELECT track_id FROM kept_views);
    INSERT INTO text_patches SELECT * FROM old_text_patches WHERE track_id IN (SELECT track_id FROM observations);
    INSERT OR IGNORE INTO embeddings (track_id, model_id, search_key, arrays) SELECT * FROM (
        SELECT track_id, model_id, search_key, description FROM old.views
        UNION ALL SELECT track_id, model_id, search_key, description FROM old_saved_views
        WHERE number IN (SELECT saved FROM kept_views)
        UNION ALL SELECT track_id, spare.model_id, spare.search_key, spare.description
        FROM old_spare_descriptions spare JOIN old.views ON id = view_id) WHERE model_id != '';
    UPDATE observations SET bytes = (SELECT total(length(jpeg)) FROM crops WHERE track_id = observations.track_id)
        + (SELECT coalesce(max(length(arrays)), 0) FROM embeddings WHERE track_id = observations.track_id);
    UPDATE metadata SET value = (SELECT coalesce(sum(bytes), 0) FROM observations WHERE NOT is_lasting)
        WHERE name = 'observation_bytes';

    INSERT INTO comparisons SELECT number, track_id, seen FROM old_evidence;
    INSERT INTO candidates
        SELECT number, key, json_extract(value, '$.vessel_id'), json_extract(value, '$.probability'),
               json_extract(value, '$.track_id'), json_extract(value, '$.seen'),
               json_extract(value, '$.faces_other_way') IS 1,
               key IS doubted OR coalesce(key > doubted AND json_extract(value, '$.probability') >= 0.02, 0)
        FROM old_evidence evidence, json_each(evidence.candidates);

    CREATE TEMP TABLE placed (track_id TEXT PRIMARY KEY, vessel_id TEXT, first_at TEXT);
    INSERT INTO placed SELECT track_id, vessel_id, first_at FROM passages;
    INSERT OR IGNORE INTO placed
        SELECT track_id, coalesce(merged_into, id), strftime('%Y-%m-%dT%H:%M:%fZ', enrolled_at,
               printf('%.3f seconds', 0.001 * (row_number() OVER (PARTITION BY id ORDER BY view_id NULLS LAST) - 1)))
        FROM (SELECT track_id, vessel_id, view_id FROM kept_views UNION ALL SELECT track_id, vessel_id, NULL
              FROM old_photographs WHERE track_id NOT IN (SELECT track_id FROM kept_views))
        JOIN old.vessels ON id = vessel_id;
    CREATE INDEX placed_by_vessel ON placed (vessel_id, first_at);

    INSERT INTO vessels (number, active_at, id, enrolled_at, notes, aliases, apart, vouched)
        SELECT number, enrolled_at, id, enrolled_at, '', '[]', '[]', 0 FROM old.vessels;
    DELETE FROM main.sqlite_sequence WHERE name IN (SELECT name FROM old.sqlite_sequence);
    INSERT INTO main.sqlite_sequence SELECT replace(name, 'corrections', 'assertions'), seq FROM old.sqlite_sequence
        WHERE name = 'corrections' OR name IN (SELECT name FROM main.sqlite_master)
"""

# A stay was stored, and is now derived from its visits. When a camera was watched is known only for recordings.
REGISTER = """
    UPDATE visits SET is_berth = 1, (first_box, resting_box) = (
        SELECT json_extract(data, '$.box'), json_extract(data, '$.box') FROM passages WHERE track_id = visits.track_id),
        (entry_seen, exit_seen) = (
        SELECT arrival_seen AND arrived_at = entered_at, departure_seen AND stays.left_at IS visits.left_at
        FROM stays WHERE id = stay_id) WHERE stay_id NOT NULL;
    INSERT INTO stale_berths SELECT camera, berth, arrived_at, 1 FROM stays;
    INSERT INTO watched (camera, since, until, view)
        SELECT camera, min(first_at), max(last_at), 'unrecorded' FROM passages WHERE node IS NULL GROUP BY camera;
    INSERT INTO watched (camera, since, until, view)
        SELECT camera, strftime('%Y-%m-%dT%H:%M:%fZ', first_s, 'unixepoch'),
               strftime('%Y-%m-%dT%H:%M:%fZ', last_s, 'unixepoch'), 'clear' FROM footage_read WHERE timeline = '';
    INSERT OR IGNORE INTO places (camera, kind, name)
        SELECT camera, 'line', line FROM crossings UNION SELECT camera, 'zone', zone FROM visits
        UNION SELECT camera, 'direction', direction_name FROM crossings UNION SELECT camera, 'berth', berth FROM stays
"""

# By the first format that needs it no more.
COMPLETIONS = {
    # A watched name was compared in one spelling, and could be an MMSI.
    4: """CREATE TEMP TABLE listed AS SELECT number, label, note, find_mmsi(label) AS mmsi FROM watchlist
              WHERE kind = 'name';
          DELETE FROM watchlist WHERE kind = 'name';
          INSERT INTO watchlist
              SELECT number, iif(mmsi, 'mmsi', 'name'), iif(mmsi, printf('%09d', mmsi), folded(label)),
                     iif(mmsi, printf('MMSI %09d', mmsi), label), note FROM listed WHERE true ORDER BY number
              ON CONFLICT (kind, key) DO UPDATE
              SET note = iif(instr(note, excluded.note), note, ltrim(note || char(10) || excluded.note, char(10)));
          INSERT OR IGNORE INTO watched_spellings SELECT spelling.value, watchlist.number
              FROM listed CROSS JOIN watchlist ON kind = 'name' AND watchlist.key = folded(listed.label),
                   json_each(spellings(listed.label)) AS spelling""",
    # An import added a row's MMSI and then its name, with the same note.
    8: """INSERT INTO watchlist_links SELECT a.number, b.number FROM watchlist a JOIN watchlist b
          ON b.number = a.number + 1 WHERE a.kind = 'mmsi' AND b.kind = 'name' AND a.note = b.note AND a.note != ''""",
    # A crossing had no time, so it gets that at which its passage was last seen.
    10: """INSERT INTO crossings (track_id, camera, line, direction, at)
               SELECT track_id, camera, json_extract(value, '$.line'), json_extract(value, '$.direction'), last_at
               FROM passages, json_each(data, '$.crossings') WHERE node IS NULL;
           UPDATE passages SET counted = 1 WHERE track_id IN (SELECT track_id FROM crossings)""",
}


def copy_tables(sql: sqlite3.Connection) -> None:
    """It leaves temporary tables and views for `say_all`. The vessels' rows only hold their places so far."""
    sql.create_function("find_mmsi", 1, find_mmsi)
    sql.create_function("folded", 1, folded)
    sql.create_function("spellings", 1, lambda name: json.dumps(spellings(name)))
    for table, columns in ADDED.items():
        nothing = f"SELECT {', '.join('NULL' for _ in columns.split())} WHERE false"
        rows = f"SELECT {columns} FROM old.{table}" if _columns(sql, "old", table) else nothing
        sql.execute(f"CREATE TEMP VIEW old_{table} ({columns}) AS {rows}")
    statements = []
    for table, old_table in [("passages", "sightings"), *((one, one) for one in UNCHANGED.split())]:
        if columns := ", ".join(sorted(_columns(sql, "main", table) & _columns(sql, "old", old_table))):
            statements.append(f"INSERT INTO main.{table} ({columns}) SELECT {columns} FROM old.{old_table} NOT INDEXED")
    (version,) = sql.execute("PRAGMA old.user_version").fetchone()
    for script in (CONVERSION, *(script for since, script in COMPLETIONS.items() if version < since), REGISTER):
        statements += script.split(";")
    for statement in progress(statements, "Upgrading, step 1 of 3"):
        sql.execute(statement)


def _columns(sql: sqlite3.Connection, schema: str, table: str) -> set[str]:
    return {name for (name,) in sql.execute("SELECT name FROM pragma_table_info(?, ?)", (table, schema))}
