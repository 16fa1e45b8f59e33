"""Version 9: the alerts that wait to be sent to people."""

SCRIPT = """
    CREATE TABLE destinations ( -- those of the daemon's settings, without their URLs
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
        data TEXT NOT NULL
    );
    CREATE INDEX notifications_by_destination ON notifications (destination, attempts);
    CREATE INDEX notifications_by_track ON notifications (track_id);
"""
