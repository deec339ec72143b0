"""The commands. Each is a thin call to the Python API."""
