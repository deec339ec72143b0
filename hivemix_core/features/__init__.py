"""From rows to named features, and from names to packed blocks."""
