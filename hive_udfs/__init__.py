"""The layer for Hive TRANSFORM scripts and the HiveQL that calls them. It holds none yet."""
