"""Files and in-memory data, read as batches of Arrow rows."""
