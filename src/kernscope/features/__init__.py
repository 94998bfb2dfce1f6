"""Functions of a row, fitted without sight of the labels."""
