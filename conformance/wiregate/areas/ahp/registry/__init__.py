"""VS Code's endpoint registry, for any client that reads it."""
