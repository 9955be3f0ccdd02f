"""The cases of `remote-client`."""
