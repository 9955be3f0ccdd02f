"""The parts of the app server's messages that a client relies on. Other members are ignored."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from wiregate_ref.remote.failures import Rejected


class Message(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)


class ClientInfo(Message):
    name: str
    version: str


class InitializeParams(Message):
    """The params of `initialize`."""

    client_info: ClientInfo = Field(alias="clientInfo")


class AccountResult(Message):
    """The result of `account/read`."""

    account: dict[str, Any] | None = Field(description="Null when signed out.")


class Page(Message):
    """The result of each of the five listings."""

    data: list[Any]


class Error(Message):
    """The `error` of a reply. The code -32001 means overload."""

    code: int
    message: str
    data: Any = None


class OperationRejected(Message):
    """The `error` with which a client's worker rejects a reconnect or a restart."""

    code: Literal[-32051]
    message: str
    data: Rejected


MESSAGES = {
    "initialize-params": InitializeParams,
    "account-result": AccountResult,
    "page": Page,
    "error": Error,
    "operation-rejected": OperationRejected,
}
