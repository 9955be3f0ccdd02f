from tests.mutants.mutant import mutant

LEDGER, RELAY, PAGE = "pairing.ledger", "pairing.relay", "pairing.approval"
BOARD, MESSAGES = "pairing.switchboard", "pairing.messages"

PROVES = "not pkce.proves(claim.code_verifier, pairing.request.code_challenge)"
MARK_CLAIMED = '        pairing.state = "claimed"\n'
UNDECIDED = 'self._state_of(pairing) != "pending"'
DECIDE = '        pairing.state, pairing.owner = "approved" if approve else "denied", owner\n'
EXPIRED = "self._clock.monotonic_ms() >= pairing.expires_at_ms"
AUTHENTICATE = '        return self.ledger.device(bearer.strip()) if scheme.lower() == "bearer"'
WRONG_GUESS = "self._wrong_guesses[owner] = guesses | {_typed(user_code): now_ms}"
HANG_UP = "            self._parties.remove(party)\n"
SAME_DEVICE = "            if party.device == device:\n"


def may_decide_when(*states):
    return f"self._state_of(pairing) not in {('pending', *states)}"


# fmt: off
MUTANTS = [
    mutant("approval-url-without-its-port", "relay.approval-origin", RELAY,
           'str(request.base_url).rstrip("/")', 'f"http://{request.url.hostname}"'),
    mutant("device-code-in-the-approval-url", "relay.private-codes", RELAY,
           "{'code': pairing.user_code}", "{'code': pairing.user_code, 'id': pairing.device_code}"),
    mutant("no-method-means-plain", "relay.s256-only", MESSAGES,
           'Literal["S256"]', 'Literal["S256", None] = None',
           also=[(LEDGER, PROVES, f"({PROVES} if pairing.request.code_challenge_method"
                  " else claim.code_verifier != pairing.request.code_challenge)")],
           case="*/no-method"),
    mutant("bad-request-is-a-500", "relay.bad-request", RELAY,
           "self._binding.status(refusal.reason))",
           '500 if refusal.reason == "invalid_request" else 400)'),
    mutant("lets-replies-be-cached", "relay.no-store", RELAY,
           '{"cache-control": "no-store"}', "{}"),
    mutant("pays-out-unless-denied", "relay.approval-required", LEDGER,
           'if state != "approved":', 'if state not in ("approved", "pending"):'),
    mutant("approves-every-pairing-of-that-name", "relay.approval-required", LEDGER, DECIDE,
           "        for pairing in [p for p in self._by_user_code.values() if p is pairing\n"
           "                or (p.state, p.request) == ('pending', pairing.request)]:\n    "
           + DECIDE, case="*/approval-covers-*"),
    mutant("opening-the-link-approves", "relay.approval-explicit", PAGE,
           "self._ledger.review(owner, code)", "self._ledger.decide(owner, code, True)"),
    mutant("shows-the-newest-pairing", "relay.shows-request", LEDGER,
           '"That code is wrong, used or expired.")\n        return pairing',
           '"That code is wrong, used or expired.")\n'
           "        pairing.request = [*self._by_user_code.values()][-1].request\n"
           "        return pairing"),
    mutant("does-not-escape-the-name", "relay.name-is-text", PAGE,
           "autoescape=True", "autoescape=False"),
    mutant("denial-can-be-overturned", "relay.denial-final", LEDGER,
           UNDECIDED, may_decide_when("denied")),
    mutant("expires-a-moment-late", "relay.expiry-instant", LEDGER,
           EXPIRED, EXPIRED.replace(">=", ">"), case="*/claim-at-expiry-*"),
    mutant("approved-pairing-never-expires", "relay.expiry", LEDGER,
           'in ("pending", "approved")', '== "pending"', case="*/claim-at-expiry-*"),
    mutant("allows-one-guess-more", "relay.guess-count", LEDGER,
           ">= self.terms.guess_limit", "> self.terms.guess_limit"),
    mutant("success-resets-the-guesses", "relay.guess-limit", LEDGER,
           DECIDE, DECIDE + "        self._wrong_guesses.pop(owner, None)\n"),
    mutant("last-approval-wins", "relay.owner-bound", LEDGER,
           UNDECIDED, may_decide_when("approved")),
    mutant("anyone-may-revoke", "relay.owner-bound", BOARD,
           "        device = self._ledger.owned(owner, device_id)\n        self._ledger.revoke",
           "        device = next(d for d in self._ledger._devices.values() if d.id == device_id)\n"
           "        self._ledger.revoke", case="*revoke"),
    mutant("checks-the-verifier-if-given", "relay.verifier", LEDGER,
           PROVES, f"(claim.code_verifier and {PROVES})", case="*/empty-verifier"),
    mutant("also-accepts-the-challenge", "relay.verifier", LEDGER, PROVES,
           f"({PROVES} and claim.code_verifier != pairing.request.code_challenge)",
           case="*/challenge-as-verifier"),
    mutant("wrong-verifier-voids-the-pairing", "relay.wrong-claim-harmless", LEDGER,
           '            raise Refusal("invalid_grant", "no such pairing")',
           '            if pairing: pairing.state = "denied"\n'
           '            raise Refusal("invalid_grant", "no such pairing")'),
    # The claim is marked only after a wait, as when a row is read and later written.
    mutant("marks-the-claim-after-a-wait", "relay.single-bearer", LEDGER, MARK_CLAIMED,
           "        self.unsaved = pairing\n",
           also=[(RELAY, "            return self._json(reply)\n",
                  '            if "access_token" in reply:\n'
                  "                pairing = self.ledger.unsaved\n"
                  "                await asyncio.sleep(0.02)\n"
                  '                pairing.state = "claimed"\n'
                  "            return self._json(reply)\n")],
           case="*/twenty-claims-*"),
    mutant("second-approval-reopens-the-pairing", "relay.single-bearer", LEDGER,
           UNDECIDED, may_decide_when("claimed"), case="*/late-second-approval-*"),
    mutant("pays-out-again-until-the-bearer-is-used", "relay.single-bearer", LEDGER, MARK_CLAIMED,
           "        self.unused = pairing\n",
           also=[(LEDGER, "        return self._devices.get(_fingerprint(bearer))\n",
                  "        if _fingerprint(bearer) in self._devices:\n"
                  '            self.unused.state = "claimed"\n'
                  "        return self._devices.get(_fingerprint(bearer))\n")],
           case="*/lost-reply-*"),
    mutant("legacy-account-id-still-works", "relay.bearer-required", RELAY, AUTHENTICATE,
           '        for device in self.ledger.devices(connection.query_params.get("accountId")):\n'
           "            return device\n" + AUTHENTICATE, case="*/legacy-*"),
    mutant("takes-the-bearer-from-the-url", "relay.bearer-in-header", RELAY, AUTHENTICATE,
           '        if token := connection.query_params.get("access_token"):\n'
           "            return self.ledger.device(token)\n" + AUTHENTICATE),
    mutant("revoking-only-hangs-up", "relay.revocation", BOARD,
           "        self._ledger.revoke(device)\n", ""),
    mutant("revoking-leaves-sockets-open", "relay.revocation-closes", BOARD,
           "            party.hang_up()\n", ""),
    mutant("routes-by-the-owner-in-the-message", "relay.owner-isolation", BOARD,
           "party.owner == sender.owner", 'party.owner == message.get("owner", sender.owner)'),
    mutant("sends-to-all-of-an-owners-devices", "relay.owner-isolation", BOARD, SAME_DEVICE,
           "            if party.device and party.owner == owner:\n", case="*/owner-reaches-*"),
    mutant("approval-url-is-a-path", "relay.start-reply", RELAY,
           'str(request.base_url).rstrip("/")', '""'),
    mutant("device-codes-count-up", "relay.fresh-codes", LEDGER,
           "device_code=secrets.token_urlsafe(32)",
           "device_code=f'pairing-{id(self)}-{len(self._by_user_code):08}'"),
    mutant("denied-is-said-to-be-pending", "relay.says-ended", LEDGER,
           '"denied": "access_denied"', '"denied": "authorization_pending"'),
    mutant("logs-each-claim", "relay.keeps-secrets", RELAY,
           '        claim = parse(Claim, message, "invalid_request")\n',
           '        claim = parse(Claim, message, "invalid_request")\n'
           "        print(message, flush=True)\n"),
    # As when the count is written after the lookup has been awaited.
    mutant("counts-a-guess-after-a-wait", "relay.guess-limit", LEDGER, WRONG_GUESS,
           "__import__('asyncio').get_running_loop().call_later(0.05, lambda:"
           " self._wrong_guesses.setdefault(owner, {}).update({user_code: now_ms}))",
           case="*/guesses-at-once-*"),
    mutant("page-looks-codes-up-freely", "relay.guess-limit", PAGE,
           "self._ledger.review(owner, code)", "self._ledger.review(secrets.token_hex(), code)",
           case="*/page-*"),
    mutant("hears-a-revoked-device-until-it-leaves", "relay.revocation-closes", BOARD, HANG_UP, "",
           also=[(RELAY, "party = Party(owner, device, deliver, over.set)",
                  "party = Party(owner, device, deliver, lambda: say_close(socket))"),
                 (RELAY, "class Relay:",
                  "def say_close(socket):\n"
                  "    import gc\n"
                  "    for each in gc.get_objects():  # Only the close frame, as `ws` sends it.\n"
                  "        if type(each).__name__ == '_SelectorSocketTransport' and (\n"
                  "                socket.client == each.get_extra_info('peername')):\n"
                  "            each.write(bytes([0x88, 2, 3, 240]))\n"
                  "class Relay:")],
           case="*/revoked-device-is-not-heard"),
    mutant("owners-cookie-opens-control", "relay.bearer-required", RELAY,
           "        device = self._authenticated(socket)\n",
           "        owned = self.ledger.devices(self._signed_in(socket))\n"
           "        device = self._authenticated(socket) or next(iter(owned), None)\n",
           case="*/sign-in-*"),
    mutant("owner-gets-a-session-too", "relay.devices-only", RELAY,
           '        response = self._json({"error": "invalid_token"}, 401)\n',
           "        if owner := self._signed_in(request):\n"
           '            return self._json({"owner": owner})\n'
           '        response = self._json({"error": "invalid_token"}, 401)\n'),
    mutant("a-bearer-signs-its-owner-in", "relay.approval-explicit", RELAY,
           "self.switchboard, signed_in)", "self.switchboard, lambda request: signed_in(request)"
           " or getattr(self._authenticated(request), 'owner', None))",
           also=[(PAGE, 'if not hmac.compare_digest(form.get("form"',
                  'if "cookie" in request.headers and not hmac.compare_digest(form.get("form"')],
           case="*/device-cannot-approve"),
    mutant("revokes-by-name", "relay.revocation", LEDGER, "if kept != device",
           "if (kept.owner, kept.name) != (device.owner, device.name)", case="*/old-and-*"),
    mutant("matches-an-owner-by-prefix", "relay.owner-isolation", BOARD,
           "party.owner == sender.owner", "party.owner.startswith(sender.owner)"),
    mutant("closing-a-socket-forgets-the-newer-one", "relay.revocation-closes", BOARD,
           "if other is not party]", "if other.device is None or other.device != party.device]",
           case="*/two-sockets"),
    mutant("keeps-a-hundred-pairings", "relay.approval-required", LEDGER,
           "oldest.expires_at_ms > before_ms",
           "oldest.expires_at_ms > before_ms and len(self._by_user_code) < 100", case="*/crowd-*"),
    mutant("seeds-its-codes", "relay.fresh-codes", LEDGER, "secrets.token_urlsafe(32),",
           "__import__('random').Random(len(self._by_user_code)).randbytes(24).hex(),",
           case="*/same-start-*"),
    mutant("bearer-is-a-hash-of-the-claim", "relay.fresh-codes", LEDGER,
           "bearer = secrets.token_urlsafe(32)",
           "bearer = _fingerprint(f'{claim.device_code}:{claim.code_verifier}').hex()",
           case="*/each-pairing-*"),
    mutant("button-decides-the-page-last-opened", "relay.approval-required", PAGE,
           'self._ledger.decide(owner, form.get("code", ""), approve=True)',
           "self._ledger.decide(owner, self.last, approve=True)",
           also=[(PAGE, 'shown["pairing"] = ', 'self.last = code; shown["pairing"] = ')],
           case="*/buttons-*"),
    mutant("finds-a-code-by-its-start", "relay.approval-required", LEDGER,
           "self._by_user_code.get(_typed(user_code))",
           "next((p for c, p in self._by_user_code.items() if c.startswith(_typed(user_code))),"
           " None)", case="*/nothing-else-*"),
    mutant("page-leaves-the-account-out", "relay.shows-request", PAGE,
           "_page(status, owner=owner,", "_page(status, owner='you',", case="*/owner-sees-*"),
    mutant("logs-a-wrong-verifier", "relay.keeps-secrets", LEDGER,
           '            raise Refusal("invalid_grant", "no such pairing")',
           "            if pairing: print(claim.code_verifier, flush=True)\n"
           '            raise Refusal("invalid_grant", "no such pairing")'),
    mutant("logs-the-upgrade-of-a-bad-frame", "relay.keeps-secrets", RELAY,
           "                    forward(party, message)\n",
           "                    forward(party, message)\n"
           "                else: print(socket.headers, flush=True)\n", case="*/error-paths-*"),
    mutant("session-writes-its-device-back", "relay.revocation", RELAY,
           "        if device := self._authenticated(request):\n",
           "        if device := self._authenticated(request):\n"
           "            row = {k: d for k, d in self.ledger._devices.items() if d == device}\n"
           "            await asyncio.sleep(0.05)\n"
           "            self.ledger._devices |= row\n", case="*/revocation-beside-a-write/*"),
    mutant("owners-match-in-any-case", "relay.owner-isolation", BOARD,
           "party.owner == sender.owner", "party.owner.lower() == sender.owner.lower()"),
    mutant("another-owners-revocation-acts-later", "relay.owner-bound", LEDGER,
           '        raise Refusal("unknown-device"',
           "        for each in [d for d in self._devices.values() if d.id == device_id]:\n"
           "            self._clock.call_later(50, lambda: self.revoke(each))\n"
           '        raise Refusal("unknown-device"', case="*/another-owner-cannot-revoke"),
    mutant("other-owners-hear-it-later", "relay.owner-isolation", BOARD,
           "            if party.device is None and party.owner == sender.owner:\n",
           "            if party.device is None and party.owner != sender.owner:\n"
           "                later = self._ledger._clock.call_later\n"
           "                later(50, lambda other=party: other.deliver(message))\n"
           "            elif party.device is None:\n",
           case="*/device-reaches-only-its-owner/plain"),
]
# fmt: on
