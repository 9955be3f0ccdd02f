"""Cases for the legacy room protocol."""
