"""Cases for an M1 client, with the scripted m1-agents that it talks to."""
