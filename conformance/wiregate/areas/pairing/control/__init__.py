"""Cases for relay control, with the runner as relay and agent host at once."""
