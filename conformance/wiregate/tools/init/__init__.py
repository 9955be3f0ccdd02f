"""`wiregate init`: a kit, an adapter to fill in, a config file and a CI workflow."""
