"""Trees on tables that are mostly zeros, at a cost that follows the other values."""
