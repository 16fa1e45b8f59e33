"""Follows vessels from frame to frame. It reads no clock: time is passed in."""
