"""`wiregate serve relay`."""
