"""Cases for an m1-agents server."""
