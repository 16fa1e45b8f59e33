"""The vessel detector: the starter network, and retraining through Ultralytics."""
