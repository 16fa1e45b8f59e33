"""The Hullprint daemon: from camera frames to identity events. Start reading at `pipeline`."""
