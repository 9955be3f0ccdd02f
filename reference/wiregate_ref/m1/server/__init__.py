"""m1-agents and a Keycloak-shaped identity provider. Only `app` and `jwks` do I/O."""
