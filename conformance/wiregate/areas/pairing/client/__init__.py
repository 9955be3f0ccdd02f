"""Cases for a pairing client, with the runner as its relay."""
