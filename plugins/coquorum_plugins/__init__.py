"""The built-in algorithms, which register through entry points like any other plugin."""
