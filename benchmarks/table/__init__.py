"""The speed table: each feature, through each interface, beside its fastest peer."""
