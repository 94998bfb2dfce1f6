"""Each kind of finding, with its sentences, its panels and its tables."""
