"""An OpenAPI document, as the traffic that it describes."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from wiregate.live.mapping.message import FORM
from wiregate.tools.learning.samples import MAX_DEPTH, MAX_LEAVES, Leaves, Sample, SeenCall, leaves
from wiregate_ref.m1.event_stream import MEDIA_TYPE

MAX_HOPS = 8
MAX_VARIANTS = 6  # Each takes the next value of every enum.
_EXAMPLES = {"integer": 1, "number": 1, "boolean": True, "date-time": "2030-01-01T00:00:00Z"}

Json = dict[str, Any]


class _Document:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._budget = self._variant = self._widest_enum = 0

    def _resolved(self, node: Json) -> Json:
        """Only within the document: nothing is fetched."""
        for _ in range(MAX_HOPS):
            if choices := node.get("anyOf") or node.get("oneOf") or node.get("allOf"):
                node = next((each for each in choices if each.get("type") != "null"), {})
            elif str(node.get("$ref")).startswith("#/"):
                steps, node = node["$ref"].split("/")[1:], self._root
                for step in steps:
                    node = node.get(step.replace("~1", "/").replace("~0", "~"), {})
            else:
                break
        return node

    def _example(self, stated: Json, depth: int = 0) -> Any:
        schema, self._budget = self._resolved(stated), self._budget - 1
        if depth > MAX_DEPTH or self._budget < 0:
            return ""
        if values := schema.get("enum") or [schema[key] for key in ("const",) if key in schema]:
            self._widest_enum = max(self._widest_enum, len(values))
            return values[self._variant % len(values)]
        if "items" in schema:
            return [self._example(schema["items"], depth + 1)]
        if "properties" in schema or schema.get("type") == "object":
            members = schema.get("properties", {}).items()
            return {str(name): self._example(each, depth + 1) for name, each in members}
        return _EXAMPLES.get(str(schema.get("format")), _EXAMPLES.get(str(schema.get("type")), ""))

    def _content(self, holder: Json) -> tuple[str, Leaves]:
        contents: Json = self._resolved(holder).get("content") or {"": {}}
        media, content = next(iter(contents.items()))
        self._budget = MAX_LEAVES
        return media, leaves(self._example(content.get("schema", {})))

    def _call(self, method: str, path: str, operation: Json, shared: list[Json]) -> SeenCall:
        media, request = self._content(operation.get("requestBody", {}))
        for parameter in map(self._resolved, [*shared, *operation.get("parameters", [])]):
            if parameter.get("in") in ("query", "header", "cookie"):
                request[f"{parameter['in']}:{parameter['name']}"] = ""
        if (
            operation.get("security", self._root.get("security"))
            or "header:authorization" in request
        ):
            request["bearer"] = ""
        replies = operation.get("responses", {}).items()
        status, good = next(((s, r) for s, r in replies if str(s)[0] == "2"), ("200", {}))
        kind, reply = self._content(good)
        body = "form" if media == FORM else "json" if media else ""
        number = int(status) if str(status).isdigit() else 200
        streams = "stream" if kind == MEDIA_TYPE else ""
        return SeenCall(method.upper(), path, request, body, number, reply or None, streams)

    def calls(self) -> Iterator[SeenCall]:
        base = urlsplit((self._root.get("servers") or [{}])[0].get("url", "")).path.rstrip("/")
        for path, item in self._root["paths"].items():
            for method in sorted(item.keys() & {"get", "post", "put", "patch", "delete"}):
                self._variant, self._widest_enum = 0, 1
                while self._variant < min(self._widest_enum, MAX_VARIANTS):
                    yield self._call(method, base + path, item[method], item.get("parameters", []))
                    self._variant += 1


def from_openapi(document: object) -> list[Sample]:
    """Raises ValueError, with the cause."""
    if not (isinstance(document, dict) and str(document.get("openapi")).startswith("3")):
        raise ValueError("it is neither a HAR nor an OpenAPI 3 document")
    try:
        return list(_Document(document).calls())
    except (LookupError, TypeError, AttributeError) as error:
        why = f"lacks {error}" if isinstance(error, KeyError) else "has a malformed member"
        raise ValueError(f"the OpenAPI document {why}") from None
