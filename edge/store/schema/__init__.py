"""The tables of the SQLite file, as one migration script for each version. A released script never changes."""

from edge.store.schema import (
    v1_gallery,
    v2_corrections,
    v3_snapshots,
    v4_spellings,
    v5_photographs,
    v6_undo,
    v7_footage,
    v8_console,
    v9_notifications,
    v10_register,
    v11_media,
    v12_non_vessels,
    v13_fleet,
    v14_particulars,
    v15_texts,
)

# The script at index n takes the schema from version n to n + 1.
MIGRATIONS = (
    v1_gallery.SCRIPT,
    v2_corrections.SCRIPT,
    v3_snapshots.SCRIPT,
    v4_spellings.SCRIPT,
    v5_photographs.SCRIPT,
    v6_undo.SCRIPT,
    v7_footage.SCRIPT,
    v8_console.SCRIPT,
    v9_notifications.SCRIPT,
    v10_register.SCRIPT,
    v11_media.SCRIPT,
    v12_non_vessels.SCRIPT,
    v13_fleet.SCRIPT,
    v14_particulars.SCRIPT,
    v15_texts.SCRIPT,
)
