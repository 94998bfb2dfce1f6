"""Whether rows form a series, and how long it remembers."""
