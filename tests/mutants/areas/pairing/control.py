from tests.mutants.mutant import mutant

CONTROL, DECISIONS = "pairing.control", "pairing.decisions"

WRITER = "        tasks = {asyncio.create_task(self._write(socket))}\n"
START_TURN = "await lease.start_turn(text)"

# fmt: off
MUTANTS = [
    mutant("preloads-the-first-chat", "control.no-hydration", CONTROL, WRITER,
           "        await self._restore(Target.from_request(self._catalog()[0]))\n" + WRITER),
    mutant("restores-whatever-is-asked", "control.advertised-only", "ahp.remote",
           "session in self._catalogue.sessions or session in self._drafts", "True",
           also=[(CONTROL, "if not (listed or", "if not (True or")]),
    mutant("drafts-are-anybodys", "control.owner-only", CONTROL,
           "target.session in self._drafts and ", "", case="*/named-by-a-later-session/create"),
    mutant("follows-a-rejected-action", "control.owner-confirms", "ahp.channel",
           'envelope.get("rejectionReason") is not None', "False", case="*/only-a-*"),
    mutant("checks-the-owner-if-named", "control.owner-only", CONTROL,
           'request.get("owner")', 'request.get("owner", self._owner)', case="*/no-owner"),
    mutant("restores-on-first-use", "control.selected-only", CONTROL,
           "        restored = self._restored.get(Target.from_request(request))\n",
           "        await self._restore(Target.from_request(request))\n"
           "        restored = self._restored.get(Target.from_request(request))\n"),
    mutant("unescapes-the-chat-id", "control.ids-unchanged", CONTROL, '"chat": target.chat}',
           '"chat": target.chat.replace("%2f", "/")}'),
    mutant("wakes-a-draft-with-a-turn", "control.no-setup-turn", CONTROL,
           "        return await self._restore(Target(host.id, session))\n",
           "        draft = await self._restore(Target(host.id, session))\n"
           '        await self._restored[Target.from_request(draft)].lease.start_turn("")\n'
           "        return draft\n"),
    mutant("takes-the-first-host", "control.host-choice", CONTROL,
           " and len(self._hosts.hosts) == 1", ""),
    mutant("sent-means-accepted", "control.host-receipts", CONTROL, START_TURN,
           f"asyncio.gather({START_TURN[6:]}, return_exceptions=True) and request['id']"),
    mutant("resends-an-uncertain-turn", "control.no-replay", CONTROL,
           f'                return {{"receipt": {START_TURN}}}\n',
           "                try:\n"
           f'                    return {{"receipt": {START_TURN}}}\n'
           "                except Refusal as refusal:\n"
           '                    if refusal.reason != "uncertain": raise\n'
           f'                    return {{"receipt": {START_TURN}}}\n'),
    mutant("any-true-value-approves", "control.owner-confirms", CONTROL,
           '"approved": bool(approved)}:', '"approved": approved}:',
           also=[(DECISIONS, '"approved": approved', '"approved": bool(approved)')],
           case="*/only-a-*"),
    mutant("confirms-a-call-that-another-answered", "control.owner-confirms", DECISIONS,
           'self._tool_calls.pop(str(action.get("toolCallId")), None)', "pass", case="*/closed-*"),
    mutant("any-true-value-confirms-the-danger", "control.auto-approve", DECISIONS,
           "danger_confirmed is not True", "not danger_confirmed"),
    mutant("forwards-the-raw-snapshot", "control.no-leaks", CONTROL,
           "state = lease.state()", "state = lease._held[-1].state"),
    mutant("forwards-reasoning-deltas", "control.no-leaks", "ahp.channel",
           'project_action(envelope["action"], self.state)', 'envelope["action"]', case="*/live-*"),
    mutant("catalog-names-the-endpoint", "control.no-leaks", CONTROL, '{"host": host.id, ',
           '{"host": host.id, "endpoints": [e.to_json() for e in self._hosts._hosts], '),
    mutant("reads-any-uri", "control.reads-advertised", "ahp.lease",
           "if uri not in references([self.state(), self.session_state()]):", "if False:"),
    mutant("call-stays-open-until-its-echo", "control.owner-confirms", DECISIONS,
           "self._tool_calls.pop(tool_call),", "self._tool_calls[tool_call],", case="*/second-*"),
    mutant("cancelled-turn-keeps-its-calls", "control.owner-confirms", DECISIONS,
           '"chat/turnCancelled", ', "", case="*/turn-cancelled"),
    mutant("selects-by-ids-without-the-host", "control.selected-only", CONTROL,
           "self._restored.get(Target.from_request(request))",
           "next((r for t, r in self._restored.items() if t.chat == request.get('chat')), None)",
           case="*/same-ids-*"),
    mutant("selects-a-whole-session", "control.selected-only", CONTROL,
           "self._restored.get(Target.from_request(request))",
           "next((r for t, r in self._restored.items() if t.session == request['session']), None)",
           case="*/restore-opens-*"),
    mutant("remembers-its-first-owner", "control.owner-only", CONTROL, "binding, session.owner",
           "binding, vars(hosts).setdefault('owner', session.owner)", case="*/next-owner-*"),
    mutant("resends-an-uncertain-decision", "control.no-replay", CONTROL,
           "        await lease.dispatch(action)\n",
           "        with suppress(Refusal):\n"
           "            return await lease.dispatch(action) or {}\n"
           "        await lease.dispatch(action)\n", case="*/unechoed/*"),
    mutant("unknown-host-means-the-only-one", "control.host-choice", CONTROL,
           "host_id is None and ", "", case="*/draft-*"),
    mutant("restore-reopens-what-was-answered", "control.owner-confirms", DECISIONS,
           "if earlier:", "if False:", case="*/second-*"),
    mutant("stale-decisions-outlive-the-host", "control.owner-confirms", CONTROL,
           "OpenDecisions(state, earlier.decisions if earlier and earlier.live else None)",
           "earlier.decisions if earlier else OpenDecisions(state)", case="*/request-closed-*"),
    mutant("passes-on-a-quoted-token", "control.no-leaks", "ahp.connection",
           'frame.replace(spelling, "[token]")', "frame", case="*/hosts-error-*"),
    mutant("provider-chooses-the-host", "control.host-choice", CONTROL,
           "len(self._hosts.hosts) == 1", "(provider or len(self._hosts.hosts) == 1)"),
]
# fmt: on
