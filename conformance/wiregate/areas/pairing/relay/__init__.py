"""Cases for a relay, with the runner as its devices and the adapter as its owners."""
