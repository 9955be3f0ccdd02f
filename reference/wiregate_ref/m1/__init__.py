"""M1: a client that runs only approved actions, and the m1-agents server that proposes them."""
