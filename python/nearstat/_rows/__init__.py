"""What the rows are: weighted, rounded, repeated, grouped or serial. Each has one detector."""
