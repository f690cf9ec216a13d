"""Entropy, information and tests of independence."""
