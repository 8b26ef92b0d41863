"""Robot hands from URDFs."""
