"""What AHP requires of every client."""
