"""The live engine: scenes, scripted peers on loopback, the driven clock, and transcripts."""
