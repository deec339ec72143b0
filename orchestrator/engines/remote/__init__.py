"""What the engines with workers of their own have in common."""
