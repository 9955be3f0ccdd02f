"""HTTP requests and replies, between the spec's form and the wire's."""

from dataclasses import replace

from wiregate.engine.errors import NotCovered
from wiregate.live.mapping.code import run_code
from wiregate.live.mapping.layout import FOREIGN, Layout, MemberMapper
from wiregate.live.mapping.members import Members, dump, plain, pointer_to
from wiregate.live.mapping.message import FORM, JSON, Message, put, read_body, write_body
from wiregate.live.mapping.routes import RoutePattern, values_of
from wiregate_ref.wire.binding import ANY_SEGMENT, Place, WireBinding
from wiregate_ref.wire.vocabulary import names, required

UNBOUND = "/unbound"  # Before a path that is the spec's, where the binding names another.
_NO_BODY = ("GET", "HEAD", "DELETE")


def _copy(message: Message) -> Message:
    return replace(message, headers=list(message.headers))


def _set_body(message: Message, members: Members, form: bool = False) -> None:
    if members.pairs or message.body:
        message.body = write_body(members, form)
        if not message.header("content-type").lower().startswith(FORM if form else JSON):
            message.set_header("content-type", FORM if form else JSON)


def _measured(message: Message) -> Message:
    if message.header("content-length") or (message.body and not message.status):
        message.set_header("content-length", str(len(message.body)))
        message.set_header("transfer-encoding", None)
    return message


def _query(message: Message) -> str:
    return "".join(message.target.partition("?")[1:])


class BoundCall:
    def __init__(self, name: str, binding: WireBinding, mapper: MemberMapper) -> None:
        self.name, self._binding, self._mapper = name, binding, mapper
        self.spec, self._wire = binding.vocabulary.calls[name], binding.call(name)
        self.ours, self.theirs = RoutePattern(self.spec.route), RoutePattern(str(self._wire.route))
        in_route = tuple(each for each in self.theirs.parameters if each != ANY_SEGMENT)
        places = dict(self._wire.request)
        for member in names(self.spec.request):
            if member in places or member in in_route:
                continue
            if self.spec.op:  # A product's own route gets only what the binding places.
                places[member] = Place(at=False)
            elif self.theirs.method in _NO_BODY:
                places[member] = Place(at=f"query:{binding.field(member)}")
        own, assumed = self.spec.members("request"), binding.assumed(name)
        self._request = Layout(own, places, self._wire.adds, assumed, in_route)
        self._reply = Layout(self.spec.members("reply"), self._wire.reply, self._wire.reply_adds)

    def is_meant_by(self, ours: Message, heard: bool = False) -> bool:
        """Among the calls on one route."""
        if not self.spec.like:
            return True
        body, (member, value) = read_body(ours) or Members(), next(iter(self.spec.assumed.items()))
        if self._request.places.get(member, Place()).at is False and heard:
            return all(map(body.get, required(self.spec.request)))
        return body.get(member) == dump(value)

    def _check_it_can_be_said(self, message: Message, ours: Members) -> None:
        """A case that is wrong only in what the wire lacks would show nothing."""
        places = self._request.places
        lacking = [name for name, place in places.items() if place.at is False]
        whole = all(ours.get(name) for name in names(self.spec.request) if name not in lacking)
        for name in () if self.spec.op else lacking:
            meant = self._mapper.unsaid(name, places[name], ours, self._request)
            said = ours.get(name)
            if meant and (plain(said) != plain(meant) if said else whole):
                raise NotCovered(f"the product's {self.name} has no {name} to get wrong")
        ids = [name for name in self._binding.vocabulary.ids if ours.get(name)]
        if ids and set(ids) <= set(lacking) and not self._mapper.earlier.knows(dict(ours.pairs)):
            raise NotCovered(f"the product's {self.name} has no {ids[0]} to get wrong")
        if message.header("authorization") and any(p.at == "bearer" for p in places.values()):
            raise NotCovered(f"the product's {self.name} uses the Authorization header otherwise")

    def request_to_wire(self, request: Message, base: str, segments: dict[str, str]) -> Message:
        message, body = _copy(request), read_body(request)
        ours = Members([*values_of(segments).items(), *(body.pairs if body else ())])
        if body is not None:
            self._check_it_can_be_said(message, ours)
        wire, in_route = self._mapper.to_wire(message, ours, self._request)
        message.target = base + self.theirs.fill(in_route, segments) + _query(message)
        if message.method == self.ours.method:
            message.method = self.theirs.method
        form = self._wire.body == "form"
        if body is None or not (request.body or self.spec.op or wire.pairs):
            if message.header("content-type") == (FORM if self.spec.form else JSON):
                message.set_header("content-type", FORM if form else JSON)
        elif message.method in _NO_BODY and not wire.pairs:
            message.body = b""
            message.set_header("content-type", None)
        else:
            _set_body(message, wire, form)
        run_code(self._binding.code, "to_wire", f"{self.name}.request", message)
        return _measured(message)

    def request_from_wire(self, request: Message, base: str, segments: dict[str, str]) -> Message:
        message = _copy(request)
        run_code(self._binding.code, "from_wire", f"{self.name}.request", message)
        body, in_route = read_body(message), values_of(segments)
        in_route.pop(ANY_SEGMENT, None)
        ours = self._mapper.from_wire(message, body or Members(), self._request, in_route)
        self._mapper.complete(ours, self._request)
        for name in self._binding.vocabulary.secrets:  # A secret in the URL stays in sight there.
            at = str(self._request.places.get(name, Place()).at)
            if (raw := ours.get(name)) and (name in in_route or at.startswith("query:")):
                put(message, ours, f"query:{name}", raw)
        in_path = {n: raws[-1] for n in self.ours.parameters if (raws := ours.take(pointer_to(n)))}
        message.target = base + self.ours.fill(in_path, segments) + _query(message)
        message.method = self.ours.method
        if body is not None:
            _set_body(message, ours, self.spec.form)
        return _measured(message)

    def reply_to_wire(self, reply: Message) -> Message:
        message, ours = _copy(reply), read_body(reply)
        error = plain(ours.get("error") or "") if ours else ""
        good = reply.status < 300 and not error
        message.status = self._wire.statuses.get(reply.status, reply.status)
        if reply.status == 400:
            message.status = self._binding.error_statuses().get(error, message.status)
        if ours is not None and reply.body:
            places = {n: p for n, p in self._reply.places.items() if good or n in self._reply.own}
            layout = self._reply if good else replace(self._reply, adds={}, places=places)
            wire, _ = self._mapper.to_wire(message, ours, layout)
            if good and self._binding.replies_in:
                wire, inner = Members(), wire
                wire.put(self._binding.replies_in, str(inner))
            _set_body(message, wire)
        if message.status == 204:
            message.body = b""
        run_code(self._binding.code, "to_wire", f"{self.name}.reply", message)
        return _measured(message)

    def reply_from_wire(self, reply: Message) -> Message:
        message = _copy(reply)
        run_code(self._binding.code, "from_wire", f"{self.name}.reply", message)
        status, body = message.status, read_body(message)
        message.status = {v: k for k, v in self._wire.statuses.items()}.get(status, status)
        if body is None:
            return message
        at = self._binding.replies_in
        if at and (inner := Members.parse("".join(body.at(at)))):
            body.take(at)
            body.pairs = inner.pairs + [pair for pair in body.pairs if not inner.get(pair[0])]
        ours = self._mapper.from_wire(message, body, self._reply)
        if "error" in self._reply.own:
            self._read_error(message, ours, status)
        if message.status < 300:
            self._mapper.complete(ours, self._reply)
        _set_body(message, ours)
        return _measured(message)

    def _read_error(self, message: Message, ours: Members, status: int) -> None:
        """A wire may say an error by its status alone, and success in the member for errors."""
        statuses, error = self._binding.error_statuses(), plain(ours.get("error") or "")
        granted = any(ours.get(name) not in (None, "null") for name in required(self.spec.reply))
        if self._reply.places.get("error", Place()).at is False and not granted:
            error = next((word for word, its in statuses.items() if its == status), "")
            ours.pairs += [("error", dump(error))] if error else []
        if statuses.get(error) == status and not granted:
            message.status = 400
        elif status < 300 and granted and error not in self._binding.vocabulary.words:
            ours.pairs = [(FOREIGN * (name == "error") + name, raw) for name, raw in ours.pairs]


class BoundCalls:
    def __init__(self, binding: WireBinding, mapper: MemberMapper) -> None:
        spec = binding.vocabulary.calls
        bound = [name for name, call in spec.items() if not call.op or name in binding.calls]
        calls = [BoundCall(name, binding, mapper) for name in bound]
        self._calls = sorted(calls, key=lambda call: not call.spec.like)
        self._answers = [(RoutePattern(route), body) for route, body in binding.answers.items()]

    def answer(self, method: str, target: str) -> list[object]:
        return [
            b for route, b in self._answers if route.method in ("", method) and route.match(target)
        ]

    def to_wire(self, request: Message) -> tuple[BoundCall | None, Message]:
        for call in self._calls:
            if (match := call.ours.match(request.target)) and call.is_meant_by(request):
                return call, call.request_to_wire(request, *match)
        return None, request

    def from_wire(self, request: Message) -> tuple[BoundCall | None, Message]:
        matches = [
            (call, match)
            for call in self._calls
            if call.theirs.method == request.method and (match := call.theirs.match(request.target))
        ]
        # The route that accounts for most of the path.
        matches.sort(
            key=lambda each: len(each[1][0]) + 1000 * "".join(each[1][1].values()).count("/")
        )
        for call, match in matches:
            ours = call.request_from_wire(request, *match)
            if call is matches[-1][0] or call.is_meant_by(ours, heard=True):
                return call, ours
        moved = (call.ours for call in self._calls if call.ours.path != call.theirs.path)
        if any(route.match(request.target) for route in moved):
            return None, replace(request, target=UNBOUND + request.target)
        return None, request
