"""Searches histograms for the best splits."""
