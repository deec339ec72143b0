"""Hive's TRANSFORM scripts, and the `.hql` files that call them."""
