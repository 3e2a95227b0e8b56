"""Decoding, geometry and colour: plain functions on uint8 arrays of shape [H, W, 3] or [H, W]."""
