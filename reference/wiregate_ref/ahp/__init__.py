"""Agent Host Protocol 0.9.0: a guarded client (start at `client.Client`) and a small host."""
