"""The subcommands of `wiregate serve`, one module per area, each with `register(app)`."""
