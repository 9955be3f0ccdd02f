"""Working out a binding from a product's traffic, or from its OpenAPI document."""
