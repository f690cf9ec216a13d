"""What real samples do that the theory does not allow for, and how it is undone."""
