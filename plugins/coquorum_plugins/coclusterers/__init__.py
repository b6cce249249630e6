"""The built-in base co-clusterers."""
