"""Between the spec's messages, which cases speak, and a product's own wire."""
