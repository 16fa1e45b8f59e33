"""What lasts: vessels, their views and sightings, and the events that wait for the broker."""
