"""Pig Latin scripts, and the streaming UDFs that they call."""
