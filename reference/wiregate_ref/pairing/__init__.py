"""Device pairing: a client, a relay, and what the client lets an owner do through the relay.

Import the module that you need; a relay has no use for the client's libraries.
"""
