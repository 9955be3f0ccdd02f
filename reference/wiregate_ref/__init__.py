"""The reference implementation of the wiregate spec, one subpackage per area."""
