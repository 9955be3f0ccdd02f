"""What the areas share on the wire: JSON text, JSON-RPC, dialing and bindings."""
