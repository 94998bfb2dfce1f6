"""Results and their explanations, plots and reports."""
