"""`wiregate serve ahp-host`."""
