"""Coverage-guided fuzzing of the project's own parsers. See README.md."""
