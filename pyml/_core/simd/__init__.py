"""Leaf kernels in C, compiled per instruction set, and the choice among them."""
