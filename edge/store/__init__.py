"""All storage and all SQL. `schema.sql` shows what is stored, and `gallery.Gallery` is the entry point."""
