"""The engine of random forests."""
