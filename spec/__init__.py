"""The contract as package data: rules, tables, schemas and vectors. It holds no code."""
