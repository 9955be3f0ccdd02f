"""What a host owes its clients."""
