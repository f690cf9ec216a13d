"""Changes of coordinates that leave a quantity unchanged, or change it by a known Jacobian."""
