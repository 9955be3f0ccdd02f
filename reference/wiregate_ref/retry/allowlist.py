"""The requests that are safe to send twice."""

from dataclasses import dataclass
from typing import ClassVar

ALWAYS = (
    "account/rateLimits/read",
    "thread/list",
    "thread/goal/get",
    "model/list",
    "permissionProfile/list",
    "mcpServerStatus/list",
)
# Each of these has an effect unless its flag is false.
ONLY_IF_FALSE = {"account/read": "refreshToken", "skills/list": "forceReload"}


@dataclass(frozen=True)
class Binding:
    """`extra_methods` are further methods that the product has shown to be read-only."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    extra_methods: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for method in self.extra_methods:
            if method in ALWAYS or method in ONLY_IF_FALSE:
                raise ValueError(f"extra_methods: {method} already has a rule; remove it")


DEFAULT = Binding()


def is_eligible(method: str, params: object = None, binding: Binding = DEFAULT) -> bool:
    """Whether the request may be sent again. `params` is a parsed JSON value."""
    if method in ONLY_IF_FALSE:
        return isinstance(params, dict) and params.get(ONLY_IF_FALSE[method]) is False
    return method in ALWAYS or method in binding.extra_methods
