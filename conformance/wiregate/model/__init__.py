"""Transition tables from `spec/tables`: read, explored, drawn, and used as an oracle."""
