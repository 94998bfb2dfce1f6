"""`kernscope changes`."""
