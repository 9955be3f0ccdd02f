"""The cases of `app-server`."""
