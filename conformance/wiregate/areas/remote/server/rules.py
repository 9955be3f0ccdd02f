"""The ids of the app server's rules that several modules name."""

BEARER = "app-server.bearer"
ACCEPTS = "app-server.accepts-token"
HEALTH = "app-server.health"
REPLIES = "app-server.replies"
KEEPS = "app-server.keeps-connection"
