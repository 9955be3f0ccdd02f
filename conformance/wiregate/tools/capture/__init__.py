"""Real traffic, as HAR: recording it, reading it and auditing it."""
