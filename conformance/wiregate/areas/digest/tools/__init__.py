"""`canon`, `sign`, `verify` and `explain`."""
