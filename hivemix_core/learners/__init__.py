"""The arithmetic of learning, over packed blocks and vectors."""
