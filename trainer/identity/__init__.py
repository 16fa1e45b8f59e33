"""Trains, fuses and calibrates the two identity models."""
