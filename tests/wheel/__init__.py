"""What only a built wheel can show. `make wheels` and cibuildwheel run these."""
