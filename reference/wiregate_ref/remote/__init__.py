"""The remote app-server connection: a client (`client`, `workbench`) and a server (`server`).

Nothing is imported here, so that the I/O-free modules load without a WebSocket library.
"""
