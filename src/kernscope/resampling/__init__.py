"""The design, and the resamples that it allows: relabelling, re-pairing or flipping signs."""
