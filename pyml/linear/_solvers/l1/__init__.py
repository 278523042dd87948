"""Solvers for objectives with an L1 term."""
