"""Generators of data, and worked examples."""
