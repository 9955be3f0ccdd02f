"""A report, for each kind of reader."""
