"""Version 14: the registration, type and length that operators enter, and more columns in the fleet list."""

_GIVEN = ("given_registration", "given_type", "given_length_m")

SCRIPT = """
    ALTER TABLE vessels ADD COLUMN given_registration TEXT;
    ALTER TABLE vessels ADD COLUMN given_type TEXT;
    ALTER TABLE vessels ADD COLUMN given_length_m REAL;
    ALTER TABLE fleet ADD COLUMN mmsi INTEGER;
    ALTER TABLE fleet ADD COLUMN ship_type TEXT;
    ALTER TABLE fleet ADD COLUMN length_m REAL;
    CREATE INDEX fleet_by_mmsi ON fleet (mmsi) WHERE mmsi IS NOT NULL;

    DROP VIEW worded_vessels;
    CREATE VIEW worded_vessels AS
        SELECT number, printf('%.8s %s %s %s %s %s %s %s %s', id, name, ais_name, iif(mmsi, printf('%09d', mmsi), ''),
                              ship_type, notes, search_words, given_registration, given_type)
        FROM vessels WHERE merged_into IS NULL;
    CREATE TRIGGER vessel_described AFTER UPDATE OF given_registration, given_type ON vessels BEGIN
        DELETE FROM vessel_words WHERE rowid = old.number;
        INSERT INTO vessel_words (rowid, words) SELECT * FROM worded_vessels WHERE number = new.number;
    END;
""" + "".join(
    f"""
    CREATE TRIGGER share_{column} AFTER UPDATE OF {column} ON vessels
    WHEN EXISTS (SELECT 1 FROM facts WHERE name = 'shared_gallery') AND new.{column} IS NOT old.{column}
    BEGIN INSERT INTO unshared (kind, key) VALUES ('{column}', new.id); END;"""
    for column in _GIVEN
)
