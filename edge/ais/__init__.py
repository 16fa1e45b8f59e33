"""AIS: reads feeds, and matches their transmitters to tracks. It is loaded only if `ais.source` is set."""
