"""The engine of gradient boosting."""
