"""The layer for Pig Latin scripts and their streaming UDFs. It holds none yet."""
