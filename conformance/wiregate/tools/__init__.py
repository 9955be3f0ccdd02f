"""What the diagnostic commands do, apart from their options."""
