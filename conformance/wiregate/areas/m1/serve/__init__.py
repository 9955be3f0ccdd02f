"""`wiregate serve m1`."""
