"""`kernscope monitor`."""
