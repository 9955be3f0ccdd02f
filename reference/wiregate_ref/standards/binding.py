"""What RFC 8628 leaves to each server: its routes, its clients and its scopes."""

from pydantic import BaseModel, ConfigDict, Field

GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"


class Binding(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    device_authorization: str = Field("/device_authorization", pattern="^/")
    token: str = Field("/token", pattern="^/")
    client_id: str = Field("wiregate", description="A public client that the server knows.")
    other_client_id: str = Field("wiregate-other", description="A second one.")
    scope: str = Field("", description="What to ask for. None is sent if it is empty.")
