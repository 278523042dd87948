"""Grows one boosted tree from histograms of gradients."""
