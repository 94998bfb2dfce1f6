"""Tiled passes over the data that leave sums by bin. Knows no statistics."""
