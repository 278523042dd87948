"""From the values of a table to bins."""
