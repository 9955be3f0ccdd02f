"""What the relay may see."""

import base64
import json
from urllib.parse import quote, quote_plus

from base import on


def reasoning(value):
    return isinstance(value, dict) and value.get("kind") == "reasoning"


def visible(value):
    if isinstance(value, list):
        return [visible(each) for each in value if not reasoning(each)]
    if isinstance(value, dict):
        return {
            name: visible(each)
            for name, each in value.items()
            if name != "_meta" and not name.startswith("encrypted") and not reasoning(each)
        }
    return value


def objects(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from objects(each)


def references(value):
    return {each["uri"] for each in objects(value) if isinstance(each.get("uri"), str)}


class Mask:
    def __init__(self):
        self.forms = []

    def learn(self, token):
        forms = {token, quote(token, safe=""), quote_plus(token), json.dumps(token)[1:-1]}
        for shift in range(3):
            raw = bytes(shift) + token.encode()
            for encode in (base64.b64encode, base64.urlsafe_b64encode):
                core = encode(raw).decode()[(shift * 8 + 5) // 6 : len(raw) * 8 // 6]
                if len(core) >= 8:
                    forms.add(core)
        self.forms = sorted((forms | set(self.forms)) - {""}, key=len, reverse=True)

    def apply(self, value):
        if isinstance(value, str):
            for form in self.forms:
                value = value.replace(form, "[masked]")
        elif isinstance(value, list):
            return [self.apply(each) for each in value]
        elif isinstance(value, dict):
            return {self.apply(name): self.apply(each) for name, each in value.items()}
        return value

    def content(self, data):
        try:
            parsed = json.loads(data)
        except ValueError:
            pass
        else:
            clean = None if reasoning(parsed) else visible(parsed)
            if clean != parsed and not on("read-json-unfiltered"):
                data = json.dumps(clean).encode()
        for form in self.forms:
            data = data.replace(form.encode(), b"[masked]")
        return data
