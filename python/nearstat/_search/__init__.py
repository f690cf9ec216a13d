"""The space, the rows left out, the index and its queries."""
