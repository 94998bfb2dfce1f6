"""From views and resamples to one p-value."""
