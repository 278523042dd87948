"""The steps of HDBSCAN*: core distances, a spanning tree, its condensed form, and flat clusters."""
