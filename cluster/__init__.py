"""Real engines for the tests, run as local processes from their published jars."""
