"""The `spark` engine. Executors import `tasks` alone, so nothing is imported here."""
