"""The commands that a person types into `serve m1`.

They come on standard input and on no socket, so no web page or other user can send one.
"""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from wiregate.areas.m1.serve import faults
from wiregate.areas.m1.serve.faults import ACTION_FAULTS, REQUEST_FAULTS, ROUTES, Faulty
from wiregate.engine.text import suggest
from wiregate_ref import canonical
from wiregate_ref.m1.server.agents import Agents, Session
from wiregate_ref.m1.server.realm import Realm
from wiregate_ref.refusal import Refusal

HELP = f"""\
propose [TOOL JSON]  propose an action, such as: propose shell {{"command": "ls"}}
approve [ACTION_ID]  approve an action, by default the latest
deny [ACTION_ID]     deny it
rotate               rotate the HMAC key
fault NAME ROUTE     spoil a route's next request. NAME: {", ".join(REQUEST_FAULTS)}
                     ROUTE: {", ".join(ROUTES)}
fault NAME           send an approved action that is: {", ".join(ACTION_FAULTS)}
token                write a Keycloak token, good for 300 s, to a file
help                 show this"""


def _one_of(word: str, known: Collection[str], what: str) -> str:
    if word.lower() not in known:
        raise Refusal("usage", f"no {what} is named '{word}'; {suggest(word, known)}")
    return word.lower()


class Console:
    def __init__(self, agents: Agents, faulty: Faulty, realm: Realm | None, folder: Path) -> None:
        self._agents, self._faulty, self._realm, self._folder = agents, faulty, realm, folder
        self._commands: dict[str, Callable[[str], str]] = {
            "propose": self._propose,
            "approve": lambda action_id: self._decide(action_id, approved=True),
            "deny": lambda action_id: self._decide(action_id, approved=False),
            "rotate": self._rotate,
            "fault": self._fault,
            "token": self._token,
            "help": lambda _: HELP,
        }

    def run(self, line: str) -> str:
        command, _, rest = line.strip().partition(" ")
        try:
            return self._commands[_one_of(command, self._commands, "command")](rest.strip())
        except Refusal as refusal:
            return f"error: {refusal}"

    def _session(self) -> Session:
        """The newest one that a client is listening to, or else the newest."""
        sessions = sorted(self._agents.sessions.values(), key=lambda each: bool(each.watchers))
        if not sessions:
            raise Refusal("usage", "there is no session yet; open a stream first")
        return sessions[-1]

    def _propose(self, text: str) -> str:
        tool_name, _, args_text = (text or 'shell {"command": "echo hello"}').partition(" ")
        args = canonical.loads(args_text.encode() or b"null")
        if not isinstance(args, dict):
            raise Refusal("usage", "give a tool's name, then its args as a JSON object")
        action = self._agents.propose(self._session(), tool_name, args)
        return f"proposed {action['action_id']} in session {action['session_id']}"

    def _decide(self, action_id: str, approved: bool) -> str:
        executions = {each.action_id: name for name, each in self._agents.executions.items()}
        action_id = action_id or next(reversed(executions), "")
        if action_id not in executions:
            raise Refusal("usage", "no such action has been proposed")
        self._agents.decide(executions[action_id], approved)
        return f"{'approved' if approved else 'denied'} {action_id}"

    def _rotate(self, _text: str) -> str:
        self._agents.keyring.rotate(self._agents.clock.now_ms())
        return f"rotated to {self._agents.keyring.active_kid}"

    def _fault(self, text: str) -> str:
        name, _, route = text.partition(" ")
        fault = _one_of(name, (*REQUEST_FAULTS, *ACTION_FAULTS), "fault")
        if advice := ACTION_FAULTS.get(fault):
            action = self._agents.draft(self._session(), "shell", {"command": "echo signed"})
            faults.send_wrongly(fault, self._agents, self._session(), action)
            return f"sent {action['action_id']}; the client should {advice}"
        self._faulty.set(fault, _one_of(route.strip(), ROUTES, "route"))
        return f"set {fault} for {route.strip()}"

    def _token(self, _text: str) -> str:
        if self._realm is None:
            raise Refusal("usage", "with --issuer, tokens come from that realm")
        path = self._folder / "keycloak.token"
        try:
            with os.fdopen(
                os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w"
            ) as file:
                file.write(self._realm.keys[-1].sign(self._realm.claims()) + "\n")
        except OSError as error:
            raise Refusal("usage", f"cannot write {path}: {error.strerror}") from None
        return f"wrote {path}"
