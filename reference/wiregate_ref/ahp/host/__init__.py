"""A small agent host with no model behind it: it answers each turn with a fixed reply."""
