"""From what users hold to plain arrays, or to an error that names the cause."""
