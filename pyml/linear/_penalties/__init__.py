"""From the penalty that the user asked for to the one that a solver is given."""
