"""The engine of k-means: a start, and Lloyd's iterations from it."""
