"""SQL as text: quoting, the `.hql` files, and the scoring query. Nothing here runs a query."""
