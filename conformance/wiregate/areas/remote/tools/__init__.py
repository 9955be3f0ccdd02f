"""`wiregate probe`."""
