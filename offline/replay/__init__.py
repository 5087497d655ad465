"""Driving the engine over a history, and moving histories to and from Kafka."""
