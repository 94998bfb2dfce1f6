"""Users' data to a checked, pooled sample, with notes on what was done."""
