"""Storage, and the tape that autograd walks."""
