"""MQTT: the publisher, the embedded broker, a subscriber, and the events' schemas."""
