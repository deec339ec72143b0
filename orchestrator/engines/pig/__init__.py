"""The `pig` engine."""
