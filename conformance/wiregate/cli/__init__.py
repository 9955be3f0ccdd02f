"""The command line. Command modules import the rest only when they run, to start fast."""
