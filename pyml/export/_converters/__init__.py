"""For each family of models, the graph that computes its predictions from its fitted state."""
