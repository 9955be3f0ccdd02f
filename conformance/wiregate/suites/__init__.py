"""The suites, one subpackage per area.

An area's `__init__` imports nothing heavy and offers `SUITES`, and `BINDINGS` if it has any:
a map from the name in `wiregate.toml` to the `module:Class` that holds its defaults.
"""
