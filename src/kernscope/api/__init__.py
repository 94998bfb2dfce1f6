"""The public tests and estimates: wiring only."""
