"""`wiregate serve app-server`."""
