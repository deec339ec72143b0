"""The `hive` engine, for HiveServer2 and for Spark's Thrift Server."""
