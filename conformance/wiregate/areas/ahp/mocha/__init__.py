"""Mocha's own, stricter policy."""
