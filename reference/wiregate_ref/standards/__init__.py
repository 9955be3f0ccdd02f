"""Server-sent events and the OAuth device flow, as their standards alone describe them."""
