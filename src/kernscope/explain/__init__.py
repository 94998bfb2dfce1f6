"""What differs or depends, where, and by how much."""
