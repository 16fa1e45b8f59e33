"""Events, and their way to MQTT."""
