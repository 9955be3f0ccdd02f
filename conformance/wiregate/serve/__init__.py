"""Reference servers for people to develop against, with faults injected from outside them."""
