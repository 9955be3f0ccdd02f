"""The reference behind the adapter protocol: one module per file in `spec/schemas/ops`.

A module offers `OPS`, `ROLES` or both, as the Python kit takes them.
"""
