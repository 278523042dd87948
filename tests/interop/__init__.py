"""pyml beside libraries that need an environment of their own: `make test-interop` runs these."""
