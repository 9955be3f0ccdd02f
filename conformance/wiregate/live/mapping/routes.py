"""A route such as `POST /actions/{action_id}`, to match a request with and to make one from."""

import re
from functools import cache
from urllib.parse import quote, unquote

from wiregate.live.mapping.members import dump, plain
from wiregate_ref.wire.vocabulary import PARAMETER

UNKNOWN_ID = "00000000-0000-4000-8000-000000000000"


@cache
def _pattern(path: str) -> re.Pattern[str]:
    """A last parameter takes the rest, so that an id which was not escaped still shows."""
    pieces = PARAMETER.split(path)[::2]
    pattern = "([^/]*)".join(map(re.escape, pieces))
    greedy = pattern.removesuffix("([^/]*)") + "(.*)" if path.endswith("}") else pattern
    return re.compile(f"(.*?){greedy}", re.S)


class RoutePattern:
    def __init__(self, route: str) -> None:
        self.method, _, self.path = route.rpartition(" ")
        self.parameters = tuple(PARAMETER.findall(self.path))

    def match(self, target: str) -> tuple[str, dict[str, str]] | None:
        """What stands before it, which is the server's own base path, and each raw segment."""
        if match := _pattern(self.path).fullmatch(target.partition("?")[0]):
            return match[1], dict(zip(self.parameters, match.groups()[1:], strict=True))
        return None

    def fill(self, values: dict[str, str], segments: dict[str, str]) -> str:
        """A value that came as a segment goes on as that very segment."""

        def segment(slot: re.Match[str]) -> str:
            text, was = plain(values.get(slot[1], dump(UNKNOWN_ID))), segments.get(slot[1])
            if was is not None and unquote(was) == text:
                return was
            return quote(text, safe="", errors="surrogatepass")

        return PARAMETER.sub(segment, self.path)


def values_of(segments: dict[str, str]) -> dict[str, str]:
    return {name: dump(unquote(segment)) for name, segment in segments.items()}
