"""`wiregate discover`."""
