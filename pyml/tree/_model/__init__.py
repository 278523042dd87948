"""Fitted trees: their nodes, predictions and explanations."""
