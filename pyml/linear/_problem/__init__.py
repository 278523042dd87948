"""What is minimised: the design, the loss and the penalty."""
