"""Risks, and the choices that are made by them."""
