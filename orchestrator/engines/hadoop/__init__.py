"""The `hadoop` engine. Tasks import `worker` alone, so nothing is imported here."""
