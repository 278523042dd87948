"""The solvers, and the choice among them."""
