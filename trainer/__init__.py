"""Trains the detector and both identity models. Start reading at `identity.workflow`."""
