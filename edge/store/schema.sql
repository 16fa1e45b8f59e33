-- The gallery: one SQLite file. A change here needs a new `database.VERSION`, and its step in `upgrade`.
-- Times are UTC, as `events.timestamp` writes them, so that they sort as text.

-- The node's name, the model id, the position in a shared gallery, and the counters at the end of this file.
CREATE TABLE metadata (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;


-- 1. WHAT WAS SEEN. A passage's rows grow while it is in view. After that, nothing changes what it saw.

CREATE TABLE passages (
    track_id TEXT PRIMARY KEY,
    node TEXT, -- null for this one
    camera TEXT NOT NULL,
    run TEXT NOT NULL, -- of the daemon. `first_s` and `last_s` are on that run's monotonic clock
    first_s REAL NOT NULL,
    last_s REAL NOT NULL,
    first_at TEXT NOT NULL,
    last_at TEXT NOT NULL,
    ended INTEGER NOT NULL,
    counted INTEGER NOT NULL DEFAULT 0, -- in the register even without a verdict
    mmsi INTEGER,
    data TEXT NOT NULL, -- JSON: a `TrackData`
    -- The earlier passage whose vessel it found lying in the same place. If that is its vessel too, it is no further
    -- passage. Its own id, if a recording has only shown it a second time.
    repeats TEXT,
    -- Copied from `tracks`, for the register's indexes.
    vessel_id TEXT,
    verdict TEXT,
    confirmed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX passages_by_time ON passages (first_at, node, repeats)
    WHERE vessel_id IS NOT NULL OR verdict IS NOT NULL OR counted;
CREATE INDEX passages_by_camera ON passages (camera, first_at, node, repeats)
    WHERE vessel_id IS NOT NULL OR verdict IS NOT NULL OR counted;
CREATE INDEX passages_by_vessel ON passages (vessel_id, last_at);
CREATE INDEX passages_by_run ON passages (run, camera, last_s);
CREATE INDEX repeating_passages ON passages (vessel_id, repeats) WHERE repeats IS NOT NULL;
CREATE INDEX open_passages ON passages (ended) WHERE NOT ended;

-- The window of crops of a passage or a photograph.
CREATE TABLE observations (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    track_id TEXT NOT NULL UNIQUE,
    at TEXT NOT NULL, -- when it was stored. A later window of a passage in view replaces the earlier one
    bytes INTEGER NOT NULL,
    is_lasting INTEGER NOT NULL DEFAULT 0 -- it has expired, and stays because its vessel is recognised by it
);
CREATE INDEX expiring_observations ON observations (number) WHERE NOT is_lasting;

CREATE TABLE crops (
    track_id TEXT NOT NULL REFERENCES observations (track_id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    placement TEXT NOT NULL, -- JSON: where on the hull it lies
    jpeg BLOB NOT NULL,
    PRIMARY KEY (track_id, position)
);

-- What each line of painted text was read from.
CREATE TABLE text_patches (
    track_id TEXT NOT NULL REFERENCES observations (track_id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    jpeg BLOB NOT NULL,
    PRIMARY KEY (track_id, position)
);

-- By the present model, and by the one before it or the one to come.
CREATE TABLE embeddings (
    number INTEGER PRIMARY KEY AUTOINCREMENT, -- the search index in memory follows this
    track_id TEXT NOT NULL REFERENCES observations (track_id) ON DELETE CASCADE,
    model_id TEXT NOT NULL,
    search_key BLOB NOT NULL, -- little-endian float16
    arrays BLOB NOT NULL, -- safetensors
    UNIQUE (track_id, model_id)
);

-- The full frame and the clip of a passage, which are files.
CREATE TABLE media (
    number INTEGER PRIMARY KEY,
    track_id TEXT NOT NULL REFERENCES passages (track_id) ON DELETE CASCADE,
    kind TEXT NOT NULL, -- frame or clip
    path TEXT NOT NULL UNIQUE, -- within the state folder
    bytes INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    first_at TEXT NOT NULL,
    last_at TEXT NOT NULL,
    details TEXT NOT NULL,
    at TEXT NOT NULL, -- when it was stored
    UNIQUE (track_id, kind)
);
-- Files to delete. A file is also listed while it is being written, so that a kill leaves none behind.
CREATE TABLE unwanted_files (
    path TEXT PRIMARY KEY,
    being_written INTEGER NOT NULL,
    was_absent INTEGER NOT NULL DEFAULT 0 -- its disk may only be away, so it is looked for again
) WITHOUT ROWID;
CREATE TRIGGER media_added AFTER INSERT ON media BEGIN
    UPDATE metadata SET value = value + new.bytes WHERE name = 'media_bytes';
    DELETE FROM unwanted_files WHERE path = new.path;
END;
CREATE TRIGGER media_deleted AFTER DELETE ON media BEGIN
    UPDATE metadata SET value = value - old.bytes WHERE name = 'media_bytes';
    INSERT OR REPLACE INTO unwanted_files (path, being_written) VALUES (old.path, 0);
END;
CREATE INDEX media_by_kind ON media (kind, number);

-- The passages that an operator has marked, so that retention leaves them and their files.
CREATE TABLE kept_passages (
    track_id TEXT PRIMARY KEY REFERENCES passages (track_id) ON DELETE CASCADE,
    at TEXT NOT NULL,
    by TEXT
) WITHOUT ROWID;


-- 2. WHAT WAS SAID. `core/assertions.py` gives the kinds.

CREATE TABLE assertions (
    number INTEGER PRIMARY KEY AUTOINCREMENT, -- on this node. A correction is known to users by it
    is_own INTEGER NOT NULL, -- it was made on this node
    act TEXT NOT NULL,
    position INTEGER NOT NULL,
    clock INTEGER NOT NULL,
    at TEXT NOT NULL,
    source TEXT NOT NULL,
    by TEXT,
    kind TEXT NOT NULL,
    track_id TEXT,
    vessel_id TEXT,
    other_id TEXT,
    value TEXT NOT NULL, -- JSON
    UNIQUE (act, position)
);
CREATE INDEX assertions_by_track ON assertions (track_id) WHERE track_id IS NOT NULL;
CREATE INDEX assertions_by_vessel ON assertions (vessel_id) WHERE track_id IS NULL;
CREATE INDEX assertions_by_other ON assertions (other_id) WHERE track_id IS NULL;
CREATE INDEX corrections ON assertions (number) WHERE kind = 'correction';

-- The models' reasons for a passage's verdict, as they were then. They expire with its observation.
CREATE TABLE comparisons (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    track_id TEXT NOT NULL UNIQUE REFERENCES observations (track_id) ON DELETE CASCADE,
    seen TEXT NOT NULL -- JSON: how surely each part of the hull was in view
);
CREATE TABLE candidates (
    comparison INTEGER NOT NULL REFERENCES comparisons (number) ON DELETE CASCADE,
    rank INTEGER NOT NULL,
    vessel_id TEXT NOT NULL,
    probability REAL NOT NULL,
    track_id TEXT NOT NULL, -- of the vessel's most alike observation
    seen TEXT NOT NULL,
    faces_other_way INTEGER NOT NULL,
    is_doubtful INTEGER NOT NULL, -- worth a question in the review
    PRIMARY KEY (comparison, rank)
) WITHOUT ROWID;
CREATE INDEX doubtful_candidates ON candidates (comparison) WHERE is_doubtful;
CREATE TABLE appearances ( -- what appearance alone would have decided
    track_id TEXT PRIMARY KEY REFERENCES comparisons (track_id) ON DELETE CASCADE,
    decider TEXT NOT NULL, -- stands for the models and their calibration, in whose units the links' terms are
    is_match INTEGER NOT NULL,
    links TEXT NOT NULL -- JSON: each is a `StoredLink`
);
CREATE TABLE undecidable ( -- the pictures of which an operator could not tell. The review does not ask again
    track_id TEXT PRIMARY KEY REFERENCES observations (track_id) ON DELETE CASCADE
) WITHOUT ROWID;


-- 3. WHO IT WAS. `identity/derivation.py` derives these tables from the assertions, and can do so again.

CREATE TABLE tracks ( -- passages and photographs. The columns are the fields of `Track`
    track_id TEXT PRIMARY KEY,
    clock INTEGER NOT NULL,
    enrolment_id TEXT,
    vessel_id TEXT,
    verdict TEXT,
    probability REAL NOT NULL,
    confirmed INTEGER NOT NULL,
    is_view INTEGER NOT NULL,
    album TEXT,
    denied TEXT,
    heard TEXT,
    is_untied INTEGER NOT NULL,
    readings TEXT,
    misread TEXT
);
CREATE INDEX tracks_by_enrolment ON tracks (enrolment_id);
CREATE INDEX tracks_by_vessel ON tracks (vessel_id, clock);
CREATE INDEX founding_tracks ON tracks (vessel_id, verdict) WHERE verdict = 'new';
CREATE INDEX heard_tracks ON tracks (vessel_id, clock) WHERE heard IS NOT NULL;
CREATE INDEX read_tracks ON tracks (vessel_id, clock) WHERE readings IS NOT NULL;

CREATE TABLE vessels ( -- a row for each id and former id. From `id` on, the columns are the fields of `Vessel`
    number INTEGER PRIMARY KEY,
    merged_into TEXT, -- for a former id, the vessel's present one
    active_at TEXT NOT NULL, -- last seen, or else enrolled
    id TEXT NOT NULL UNIQUE,
    enrolled_at TEXT NOT NULL,
    name TEXT,
    notes TEXT NOT NULL,
    given_registration TEXT,
    given_type TEXT,
    given_length_m REAL,
    given_mmsi INTEGER,
    mmsi INTEGER,
    ais_name TEXT,
    ship_type TEXT,
    read_name TEXT,
    read_registration TEXT,
    readings TEXT,
    misreadings TEXT,
    aliases TEXT NOT NULL,
    apart TEXT NOT NULL,
    vouched INTEGER NOT NULL
);
CREATE INDEX vessels_by_activity ON vessels (active_at, number) WHERE merged_into IS NULL;
CREATE INDEX vessels_by_mmsi ON vessels (mmsi) WHERE mmsi IS NOT NULL;
CREATE INDEX vessels_by_name ON vessels (name) WHERE name IS NOT NULL;
CREATE INDEX vessels_in_name_order ON vessels (lower(coalesce(name, ais_name, read_name, char(1114111))))
    WHERE merged_into IS NULL;
CREATE INDEX merged_vessels ON vessels (merged_into) WHERE merged_into IS NOT NULL;
CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
    UPDATE vessels SET active_at = max(active_at, new.last_at) WHERE id = new.vessel_id;
END;
CREATE TRIGGER passage_changed AFTER UPDATE OF vessel_id, last_at ON passages BEGIN
    UPDATE vessels SET active_at = coalesce((SELECT max(last_at) FROM passages WHERE vessel_id = id), enrolled_at)
    WHERE id IN (old.vessel_id, new.vessel_id);
END;

CREATE TABLE vessel_types ( -- `register/types.py` derives it as a whole
    vessel_id TEXT PRIMARY KEY REFERENCES vessels (id) ON DELETE CASCADE,
    type TEXT NOT NULL,
    probability REAL -- of a guess. Null if the type is known
) WITHOUT ROWID;
CREATE TABLE passage_types ( -- guesses for those without a vessel. Each outlasts its embedding
    track_id TEXT PRIMARY KEY REFERENCES passages (track_id) ON DELETE CASCADE,
    type TEXT NOT NULL,
    probability REAL NOT NULL
) WITHOUT ROWID;

-- The console's search. Its rowid is the vessel's number.
CREATE VIRTUAL TABLE vessel_words USING fts5 (words, tokenize = 'unicode61 remove_diacritics 2', prefix = '1 2 3');

-- What each vessel's painted text may be read as.
CREATE TABLE text_keys (
    key TEXT NOT NULL,
    vessel_id TEXT NOT NULL REFERENCES vessels (id) ON DELETE CASCADE,
    PRIMARY KEY (key, vessel_id)
) WITHOUT ROWID;
CREATE INDEX text_keys_by_vessel ON text_keys (vessel_id);

-- The vessels to derive again, because a list or another vessel has changed what their paint means.
CREATE TABLE stale_vessels (vessel_id TEXT PRIMARY KEY) WITHOUT ROWID;


-- 4. THE REGISTER. Watched times, crossings and visits are facts. Their vessel is that of their passage, so it follows
-- every correction. `stay_rules.py` derives the stays from them, and a statement is derived when it is asked for.

-- The passages whose vessel a bill may rely on. An earlier release may have kept no probability, which is then 0.
CREATE VIEW sure_tracks AS SELECT track_id FROM tracks WHERE vessel_id IS NOT NULL
    AND (confirmed OR verdict IS NOT 'matched' OR probability >= 0.95 OR probability = 0);

CREATE TABLE places ( -- what the register can be filtered by, also if it no longer exists
    camera TEXT NOT NULL,
    kind TEXT NOT NULL, -- camera, line, direction, zone or berth
    name TEXT NOT NULL,
    points TEXT, -- JSON, of a line or a zone, by which it is known again under another name
    PRIMARY KEY (camera, kind, name)
) WITHOUT ROWID;
CREATE TRIGGER camera_used AFTER INSERT ON passages WHEN new.node IS NULL BEGIN
    INSERT INTO places VALUES (new.camera, 'camera', new.camera, NULL) ON CONFLICT DO NOTHING;
END;

CREATE TABLE watched ( -- the stretches of time of which a camera's frames were processed
    number INTEGER PRIMARY KEY,
    camera TEXT NOT NULL,
    since TEXT NOT NULL,
    until TEXT NOT NULL,
    view TEXT NOT NULL -- clear, dim, turned or unrecorded
);
CREATE INDEX watched_by_camera ON watched (camera, until);

CREATE TABLE crossings (
    number INTEGER PRIMARY KEY,
    track_id TEXT NOT NULL REFERENCES passages (track_id) ON DELETE CASCADE,
    camera TEXT NOT NULL,
    line TEXT NOT NULL,
    direction TEXT NOT NULL,
    direction_name TEXT,
    at TEXT NOT NULL,
    -- Copied from its passage and from `sure_tracks`, so that one index answers a statement.
    vessel_id TEXT,
    is_sure INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX crossings_by_track ON crossings (track_id);
CREATE INDEX crossings_by_time ON crossings (at, camera, line, direction, direction_name, is_sure);
-- In the order of a statement's lines. Sorting a month's crossings would take half of its time.
CREATE INDEX crossings_by_month
    ON crossings (substr(at, 1, 7), vessel_id, camera, line, direction_name, direction, at, is_sure);
CREATE INDEX crossings_by_line ON crossings (line, at, camera, direction, direction_name);

-- One passage's time in one zone. A stay has a visit for each track that the vessel had.
CREATE TABLE visits (
    number INTEGER PRIMARY KEY,
    track_id TEXT NOT NULL REFERENCES passages (track_id) ON DELETE CASCADE,
    camera TEXT NOT NULL,
    zone TEXT NOT NULL,
    entered_at TEXT NOT NULL,
    left_at TEXT, -- null while the track is in the zone
    stay_id TEXT, -- derived
    is_berth INTEGER NOT NULL DEFAULT 0,
    entry_seen INTEGER NOT NULL DEFAULT 0,
    exit_seen INTEGER NOT NULL DEFAULT 0,
    first_box TEXT, -- JSON, as are the next two
    resting_box TEXT, -- where it last lay still in a berth
    last_box TEXT
);
CREATE INDEX visits_by_track ON visits (track_id);
CREATE INDEX visits_by_zone ON visits (zone, entered_at);
CREATE INDEX visits_by_stay ON visits (stay_id) WHERE stay_id IS NOT NULL;
CREATE INDEX open_visits ON visits (left_at) WHERE left_at IS NULL;

CREATE TABLE stays ( -- derived. An id stays with the first of the visits that had it
    id TEXT PRIMARY KEY,
    camera TEXT NOT NULL,
    berth TEXT NOT NULL,
    arrived_at TEXT NOT NULL,
    arrival_seen INTEGER NOT NULL,
    left_at TEXT, -- null while it is open
    departure_seen INTEGER NOT NULL DEFAULT 0,
    vessel_id TEXT,
    is_sure INTEGER NOT NULL DEFAULT 0,
    -- The vessel may have been there from and until these times. '~' sorts after all times.
    earliest_at TEXT NOT NULL DEFAULT '',
    latest_at TEXT NOT NULL DEFAULT '~',
    unwatched TEXT NOT NULL DEFAULT '[]' -- JSON: the periods within it
);
CREATE INDEX stays_by_arrival ON stays (arrived_at, left_at);
CREATE INDEX stays_by_departure ON stays (left_at);
CREATE INDEX stays_by_berth ON stays (camera, berth, latest_at);
CREATE INDEX stays_by_end ON stays (latest_at, earliest_at);
CREATE INDEX stays_by_vessel ON stays (vessel_id, latest_at, earliest_at);

-- The berths whose stays are derived again from some time on, before the transaction ends.
CREATE TABLE stale_berths (
    camera TEXT NOT NULL,
    berth TEXT NOT NULL,
    since TEXT NOT NULL,
    is_quiet INTEGER NOT NULL -- no event tells of the change
);
CREATE TRIGGER visit_added AFTER INSERT ON visits WHEN new.is_berth BEGIN
    INSERT INTO stale_berths VALUES (new.camera, new.zone, new.entered_at, 0);
END;
CREATE TRIGGER visit_changed AFTER UPDATE OF left_at, is_berth, resting_box ON visits WHEN old.is_berth BEGIN
    INSERT INTO stale_berths VALUES (new.camera, new.zone, new.entered_at, 0);
END;
CREATE TRIGGER visit_deleted AFTER DELETE ON visits WHEN old.is_berth BEGIN
    INSERT INTO stale_berths VALUES (old.camera, old.zone, old.entered_at, 1);
END;
CREATE TRIGGER crossing_added AFTER INSERT ON crossings BEGIN
    INSERT INTO stale_berths SELECT camera, berth, new.at, 0 FROM stays
    WHERE vessel_id = new.vessel_id AND latest_at >= new.at AND earliest_at <= new.at;
    UPDATE closed_periods SET is_changed = 1 WHERE since <= new.at AND new.at < until;
END;
CREATE TRIGGER crossing_moved AFTER UPDATE OF vessel_id, is_sure ON crossings
WHEN (old.vessel_id, old.is_sure) IS NOT (new.vessel_id, new.is_sure) BEGIN
    INSERT INTO stale_berths SELECT camera, berth, new.at, 0 FROM stays
    WHERE vessel_id IN (old.vessel_id, new.vessel_id) AND latest_at >= new.at AND earliest_at <= new.at;
    UPDATE closed_periods SET is_changed = 1 WHERE since <= new.at AND new.at < until;
END;
CREATE TRIGGER crossing_deleted AFTER DELETE ON crossings BEGIN
    INSERT INTO stale_berths SELECT camera, berth, old.at, 1 FROM stays
    WHERE vessel_id = old.vessel_id AND latest_at >= old.at AND earliest_at <= old.at;
    UPDATE closed_periods SET is_changed = 1 WHERE since <= old.at AND old.at < until;
END;
CREATE TRIGGER passage_identified AFTER UPDATE OF vessel_id ON passages BEGIN
    UPDATE crossings
    SET vessel_id = new.vessel_id, is_sure = EXISTS (SELECT 1 FROM sure_tracks WHERE track_id = new.track_id)
    WHERE track_id = new.track_id;
    INSERT INTO stale_berths SELECT camera, zone, entered_at, 0 FROM visits WHERE track_id = new.track_id AND is_berth;
END;
CREATE TRIGGER more_watched AFTER UPDATE OF until ON watched BEGIN
    INSERT INTO stale_berths SELECT camera, berth, old.until, 0 FROM stays INDEXED BY stays_by_end
    WHERE latest_at > old.until AND earliest_at < new.until AND camera = new.camera AND NOT EXISTS (
        SELECT 1 FROM visits WHERE stay_id = stays.id
        AND entered_at <= old.until AND coalesce(visits.left_at, '~') >= new.until);
END;

CREATE TABLE closed_periods (
    number INTEGER PRIMARY KEY,
    since TEXT NOT NULL,
    until TEXT NOT NULL,
    -- By the site's clocks of that time, since its time zone may change.
    since_local TEXT NOT NULL,
    until_local TEXT NOT NULL,
    midnights TEXT NOT NULL, -- JSON: by the date of each night's evening
    closed_at TEXT NOT NULL,
    closed_by TEXT,
    is_changed INTEGER NOT NULL DEFAULT 0 -- its facts may no longer give what has been billed
);
-- What each closed statement has billed: for its own period, and as adjustments for earlier ones.
CREATE TABLE billed (
    statement INTEGER NOT NULL REFERENCES closed_periods (number) ON DELETE CASCADE,
    period INTEGER NOT NULL,
    vessel_id TEXT NOT NULL, -- as it was then
    item TEXT NOT NULL, -- crossings, nights or hours
    camera TEXT NOT NULL,
    area TEXT NOT NULL,
    direction TEXT NOT NULL, -- empty at a berth
    quantity NOT NULL
);
CREATE INDEX billed_by_statement ON billed (statement);
CREATE INDEX billed_by_period ON billed (period);
CREATE TRIGGER stay_added AFTER INSERT ON stays BEGIN
    UPDATE closed_periods SET is_changed = 1 WHERE since < new.latest_at AND new.arrived_at < until;
END;
CREATE TRIGGER stay_changed AFTER UPDATE ON stays BEGIN
    UPDATE closed_periods SET is_changed = 1
    WHERE since < max(old.latest_at, new.latest_at) AND min(old.arrived_at, new.arrived_at) < until;
END;
CREATE TRIGGER stay_deleted AFTER DELETE ON stays BEGIN
    UPDATE closed_periods SET is_changed = 1 WHERE since < old.latest_at AND old.arrived_at < until;
END;
-- What retention has deleted is no correction, so no statement before this time is adjusted.
CREATE TRIGGER passage_expired AFTER DELETE ON passages
WHEN old.node IS NULL AND NOT EXISTS (SELECT 1 FROM assertions WHERE track_id = old.track_id AND kind = 'forgets') BEGIN
    INSERT INTO metadata VALUES ('expired_until', old.last_at)
    ON CONFLICT DO UPDATE SET value = max(value, old.last_at);
END;

-- The passages whose vessel lay still when it was last seen.
CREATE TABLE moorings (
    track_id TEXT PRIMARY KEY REFERENCES passages (track_id) ON DELETE CASCADE,
    camera TEXT NOT NULL
);
CREATE INDEX moorings_by_camera ON moorings (camera);


-- 5. LISTS AND ALERTS

CREATE TABLE fleet (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE, -- its first registration, or else its name and its MMSI
    name TEXT,
    registration TEXT,
    mmsi INTEGER,
    ship_type TEXT,
    length_m REAL
);
CREATE INDEX fleet_by_mmsi ON fleet (mmsi) WHERE mmsi IS NOT NULL;
CREATE TABLE fleet_keys ( -- each way in which an entry may be painted
    key TEXT NOT NULL,
    entry INTEGER NOT NULL REFERENCES fleet (number) ON DELETE CASCADE,
    kind TEXT NOT NULL, -- name or registration
    PRIMARY KEY (key, entry)
) WITHOUT ROWID;
CREATE INDEX fleet_keys_by_entry ON fleet_keys (entry);
CREATE TRIGGER fleet_key_added AFTER INSERT ON fleet_keys BEGIN
    INSERT OR IGNORE INTO stale_vessels SELECT vessel_id FROM text_keys WHERE key = new.key;
END;
CREATE TRIGGER fleet_key_removed AFTER DELETE ON fleet_keys BEGIN
    INSERT INTO stale_vessels SELECT vessel_id FROM text_keys WHERE key = old.key ON CONFLICT DO NOTHING;
END;

CREATE TABLE watchlist (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL, -- vessel, name, mmsi or zone
    key TEXT NOT NULL, -- a vessel's may be a former id
    label TEXT NOT NULL,
    note TEXT NOT NULL,
    UNIQUE (kind, key)
);
CREATE TABLE imported_notes ( -- apart from an entry's own, so that an import never replaces what was typed
    entry INTEGER PRIMARY KEY REFERENCES watchlist (number) ON DELETE CASCADE,
    note TEXT NOT NULL
);
CREATE TABLE separate_names ( -- linked names that are also watched by themselves, for a reason of their own
    entry INTEGER PRIMARY KEY REFERENCES watchlist (number) ON DELETE CASCADE
);
CREATE TABLE watchlist_links ( -- the two entries that one row of an imported list has made
    mmsi_entry INTEGER PRIMARY KEY REFERENCES watchlist (number) ON DELETE CASCADE,
    name_entry INTEGER NOT NULL REFERENCES watchlist (number) ON DELETE CASCADE
);
CREATE INDEX watchlist_links_by_name ON watchlist_links (name_entry);
CREATE TABLE watched_spellings (
    spelling TEXT NOT NULL,
    entry INTEGER NOT NULL REFERENCES watchlist (number) ON DELETE CASCADE,
    PRIMARY KEY (spelling, entry)
) WITHOUT ROWID;
CREATE INDEX spellings_by_entry ON watched_spellings (entry);
CREATE TRIGGER watched_spelling_added AFTER INSERT ON watched_spellings BEGIN
    INSERT OR IGNORE INTO stale_vessels SELECT vessel_id FROM text_keys WHERE key = upper(new.spelling);
END;
CREATE TRIGGER watched_spelling_removed AFTER DELETE ON watched_spellings BEGIN
    INSERT INTO stale_vessels SELECT vessel_id FROM text_keys WHERE key = upper(old.spelling) ON CONFLICT DO NOTHING;
END;

CREATE TABLE alerts (
    number INTEGER PRIMARY KEY AUTOINCREMENT, -- so that an acknowledgement cannot reach a later alert
    track_id TEXT NOT NULL REFERENCES passages (track_id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    at TEXT NOT NULL,
    reason TEXT NOT NULL, -- empty if it only repeats another
    acknowledged_at TEXT,
    acknowledged_by TEXT,
    note TEXT NOT NULL DEFAULT '',
    UNIQUE (track_id, kind)
);
CREATE INDEX open_alerts ON alerts (number) WHERE reason != '' AND acknowledged_at IS NULL;


-- 6. CAMERAS

CREATE TABLE areas ( -- those drawn in the console
    camera TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    points TEXT NOT NULL,
    berth INTEGER NOT NULL DEFAULT 0,
    directions TEXT, -- JSON: a line's names for its directions
    PRIMARY KEY (camera, kind, name)
);

CREATE TABLE non_vessels ( -- a camera's scenery. A thing has a row for each picture that is kept of it
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    camera TEXT NOT NULL,
    at TEXT NOT NULL,
    box TEXT NOT NULL, -- JSON
    placement TEXT NOT NULL,
    jpeg BLOB NOT NULL,
    part_of INTEGER REFERENCES non_vessels (number) ON DELETE CASCADE, -- the thing's first row, in its further ones
    kind TEXT NOT NULL DEFAULT 'marked', -- by an operator; or learned by the camera: fixture or caption
    text TEXT, -- of a caption
    is_overruled INTEGER NOT NULL DEFAULT 0 -- an operator has said that the camera learned wrongly
);
CREATE INDEX non_vessels_by_camera ON non_vessels (camera);
CREATE INDEX non_vessels_by_thing ON non_vessels (part_of);

CREATE TABLE landmarks ( -- where vessels with AIS were, in the picture and on the chart
    number INTEGER PRIMARY KEY,
    camera TEXT NOT NULL,
    x REAL NOT NULL,
    y REAL NOT NULL,
    latitude REAL NOT NULL,
    longitude REAL NOT NULL,
    aspect REAL NOT NULL
);
CREATE INDEX landmarks_by_camera ON landmarks (camera);

CREATE TABLE snapshots ( -- those that have been decided
    number INTEGER PRIMARY KEY,
    camera TEXT NOT NULL,
    file TEXT NOT NULL,
    version TEXT NOT NULL,
    digest TEXT NOT NULL,
    UNIQUE (camera, file)
);
CREATE INDEX snapshots_by_version ON snapshots (version); -- finds a file that has been moved

CREATE TABLE footage_read ( -- the stretches of recordings that have been read
    camera TEXT NOT NULL,
    timeline TEXT NOT NULL, -- empty for Unix time, or else the fingerprint of a file that has no date
    first_s REAL NOT NULL,
    last_s REAL NOT NULL,
    PRIMARY KEY (camera, timeline, first_s)
) WITHOUT ROWID;

CREATE TABLE undated_videos ( -- the time that each single video without a date was given when it was first read
    camera TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    start_s REAL NOT NULL,
    PRIMARY KEY (camera, fingerprint)
) WITHOUT ROWID;


-- 7. WHAT WAITS TO BE SENT

CREATE TABLE outbox ( -- events, until the broker has acknowledged them
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    topic TEXT NOT NULL,
    event TEXT NOT NULL,
    released INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX unreleased_events ON outbox (released) WHERE NOT released;

CREATE TABLE events ( -- the latest ones, sent or not, and without their pictures. The API replays them
    sequence INTEGER PRIMARY KEY,
    event TEXT NOT NULL,
    track_id TEXT AS (json_extract(event, '$.data.track_id')),
    vessel_id TEXT AS (json_extract(event, '$.data.vessel_id'))
);
CREATE INDEX events_by_track ON events (track_id) WHERE track_id IS NOT NULL;
CREATE INDEX events_by_vessel ON events (vessel_id) WHERE vessel_id IS NOT NULL;
CREATE TRIGGER event_added AFTER INSERT ON outbox BEGIN
    INSERT OR REPLACE INTO events VALUES (new.sequence, json_replace(new.event, '$.data.picture', NULL));
END;
-- A forgotten vessel's bare id stays in the events of passages that were once taken for it.
CREATE TRIGGER events_forgotten AFTER INSERT ON assertions WHEN new.kind = 'forgets' BEGIN
    DELETE FROM events WHERE track_id = new.track_id;
    UPDATE events SET event = json_replace(
        event, '$.data.name', NULL, '$.data.name_source', NULL, '$.data.registration', NULL, '$.data.mmsi', NULL,
        '$.data.ship_type', NULL, '$.data.values', json_object()
    ) WHERE vessel_id = new.vessel_id;
END;

CREATE TABLE destinations ( -- those of the settings' `notify`, without their URLs
    name TEXT PRIMARY KEY,
    alerts TEXT NOT NULL,
    cameras TEXT NOT NULL
);
CREATE TABLE notifications (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    destination TEXT NOT NULL,
    track_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    data TEXT NOT NULL,
    delivered TEXT NOT NULL DEFAULT '[]' -- JSON: digests of the URL's targets that have taken it
);
CREATE INDEX notifications_by_destination ON notifications (destination, attempts);
CREATE INDEX notifications_by_track ON notifications (track_id);


-- 8. COUNTERS, because counting rows would get slower as the tables grow.

INSERT INTO metadata VALUES ('vessels', 0), ('passages', 0), ('observation_bytes', 0), ('media_bytes', 0),
                            ('waiting_events', 0), ('clock', 0);
CREATE TRIGGER vessels_up AFTER INSERT ON vessels WHEN new.merged_into IS NULL BEGIN
    UPDATE metadata SET value = value + 1 WHERE name = 'vessels';
END;
CREATE TRIGGER vessels_down AFTER DELETE ON vessels WHEN old.merged_into IS NULL BEGIN
    UPDATE metadata SET value = value - 1 WHERE name = 'vessels';
END;
CREATE TRIGGER vessels_regrouped AFTER UPDATE OF merged_into ON vessels BEGIN
    UPDATE metadata SET value = value + (new.merged_into IS NULL) - (old.merged_into IS NULL) WHERE name = 'vessels';
END;
CREATE TRIGGER passages_up AFTER INSERT ON passages BEGIN
    UPDATE metadata SET value = value + 1 WHERE name = 'passages';
END;
CREATE TRIGGER passages_down AFTER DELETE ON passages BEGIN
    UPDATE metadata SET value = value - 1 WHERE name = 'passages';
END;
CREATE TABLE passage_counts (vessel_id TEXT PRIMARY KEY, passages INTEGER NOT NULL) WITHOUT ROWID; -- no repeats
CREATE TRIGGER passage_counted AFTER UPDATE OF vessel_id, repeats ON passages
WHEN (old.vessel_id, old.repeats) IS NOT (new.vessel_id, new.repeats) BEGIN
    UPDATE passage_counts SET passages = passages - 1 WHERE vessel_id = old.vessel_id AND old.repeats IS NULL;
    DELETE FROM passage_counts WHERE vessel_id = old.vessel_id AND passages = 0;
    INSERT INTO passage_counts SELECT new.vessel_id, 1 WHERE new.vessel_id NOT NULL AND new.repeats IS NULL
    ON CONFLICT DO UPDATE SET passages = passages + 1;
END;
CREATE TRIGGER passage_copied AFTER INSERT ON passages WHEN new.vessel_id NOT NULL BEGIN
    INSERT INTO passage_counts VALUES (new.vessel_id, 1) ON CONFLICT DO UPDATE SET passages = passages + 1;
END;
CREATE TRIGGER passage_uncounted AFTER DELETE ON passages WHEN old.repeats IS NULL BEGIN
    UPDATE passage_counts SET passages = passages - 1 WHERE vessel_id = old.vessel_id;
    DELETE FROM passage_counts WHERE vessel_id = old.vessel_id AND passages = 0;
END;
CREATE TRIGGER observations_up AFTER INSERT ON observations WHEN NOT new.is_lasting BEGIN
    UPDATE metadata SET value = value + new.bytes WHERE name = 'observation_bytes';
END;
CREATE TRIGGER observations_down AFTER DELETE ON observations WHEN NOT old.is_lasting BEGIN
    UPDATE metadata SET value = value - old.bytes WHERE name = 'observation_bytes';
END;
CREATE TRIGGER observations_lasting AFTER UPDATE OF is_lasting ON observations BEGIN
    UPDATE metadata SET value = value + old.bytes * (old.is_lasting - new.is_lasting) WHERE name = 'observation_bytes';
END;
CREATE TRIGGER events_up AFTER INSERT ON outbox BEGIN
    UPDATE metadata SET value = value + 1 WHERE name = 'waiting_events';
END;
CREATE TRIGGER events_down AFTER DELETE ON outbox BEGIN
    UPDATE metadata SET value = value - 1 WHERE name = 'waiting_events';
END;
