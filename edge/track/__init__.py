"""Follows vessels from frame to frame. Plain code: time is passed in."""
