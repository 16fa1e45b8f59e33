"""All storage and all SQL: vessels, their views and passages, and the events that wait for the broker.

`gallery.Gallery` is the entry point. Table and column names are a stored format, so some differ from the code's words:

    sightings       passages
    facts           metadata
    description     an embedding
    doubted         the index of the candidate that waits for review
    unshared        the sync queue
"""
