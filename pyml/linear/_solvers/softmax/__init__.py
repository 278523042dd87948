"""A solver for the softmax loss where it has too many weights to factor their Hessian."""
