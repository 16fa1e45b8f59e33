"""Version 6: what an undo needs, and operations in the sync queue."""

SCRIPT = """
    CREATE TABLE saved_views ( -- that an undo would bring back
        number INTEGER PRIMARY KEY,
        correction INTEGER REFERENCES corrections (number) ON DELETE CASCADE,
        view_id INTEGER NOT NULL,
        vessel_id TEXT NOT NULL,
        track_id TEXT NOT NULL,
        model_id TEXT, -- this and the rest are null until the view is deleted
        search_key BLOB,
        description BLOB,
        stamp TEXT
    );
    CREATE INDEX saved_views_by_correction ON saved_views (correction);
    CREATE INDEX saved_views_by_track ON saved_views (track_id);
    CREATE TABLE saved_crops (
        saved_view INTEGER NOT NULL REFERENCES saved_views (number) ON DELETE CASCADE,
        position INTEGER NOT NULL,
        placement TEXT NOT NULL,
        jpeg BLOB NOT NULL,
        PRIMARY KEY (saved_view, position)
    );
    CREATE INDEX undoable_corrections ON corrections (at) WHERE undo IS NOT NULL;
    CREATE TRIGGER undo_ended AFTER UPDATE OF undo ON corrections WHEN new.undo IS NULL BEGIN
        DELETE FROM saved_views WHERE correction = new.number;
    END;
    CREATE TABLE merged_watches ( -- what a merge has done to the watchlist
        gone_id TEXT PRIMARY KEY REFERENCES vessels (id) ON DELETE CASCADE,
        gone_note TEXT, -- null unless it was watched by its id
        added_entry INTEGER,
        added_note TEXT NOT NULL
    );

    -- Turn unsent merges and deletions into operations. Fetch every vessel again, to get its former ids.
    CREATE INDEX unshared_operations ON unshared (sequence) WHERE kind IN ('merge', 'unmerge', 'forget');
    INSERT INTO unshared (kind, key)
        SELECT 'merge', json_object('gone', id, 'kept', merged_into) FROM vessels
        WHERE merged_into IS NOT NULL AND id IN (SELECT key FROM unshared WHERE kind = 'vessel');
    INSERT INTO unshared (kind, key)
        SELECT 'forget', json_object('ids', json(ids), 'track_ids', json_array())
        FROM (SELECT json_group_array(key) AS ids FROM unshared
              WHERE kind = 'vessel' AND key NOT IN (SELECT id FROM vessels))
        WHERE ids != '[]';
    INSERT INTO unshared (kind, key)
        SELECT 'borrowed', id FROM vessels
        WHERE merged_into IS NULL AND EXISTS (SELECT 1 FROM facts WHERE name = 'shared_gallery');
"""
