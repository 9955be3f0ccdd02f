from tests.mutants.mutant import mutant

ROOM = "pairing.room"

FINAL = "[code for _, code in self._relay.binding.close_codes]"
CANCEL = "name in self._requests and self._requests[name].cancel()"

# fmt: off
MUTANTS = [
    mutant("has-a-demo-account", "room.account-required", ROOM,
           "        if not account_id:\n",
           '        account_id = account_id or "demo"\n        if not account_id:\n'),
    mutant("cancels-only-the-running-request", "room.cancel", ROOM, CANCEL,
           "name in self._requests and next(iter(self._requests.values())).cancel()",
           case="*queued*"),
    mutant("acknowledges-every-cancel", "room.cancel-ack", ROOM,
           '"id": name, "accepted": accepted', '"id": name, "accepted": True'),
    mutant("fights-for-the-room", "room.displaced", ROOM, FINAL, f"{FINAL}[1:]"),
    mutant("reconnects-after-an-oversized-frame", "room.pauses", ROOM, FINAL, f"{FINAL}[:-1]",
           case="*/oversize"),
    mutant("asks-the-model-again-after-a-reconnect", "room.no-replay", ROOM,
           "                socket = await self._enter()\n",
           "                socket = await self._enter()\n"
           "                for text in self._texts[:1]:\n"
           "                    self._requests[''] = asyncio.create_task(self._model(text))\n",
           also=[(ROOM, "        self._one_at_a_time = asyncio.Lock()\n",
                  "        self._one_at_a_time, self._texts = asyncio.Lock(), []\n"),
                 (ROOM, "            reply = await self._model(text)\n",
                  "            self._texts = [text]\n"
                  "            reply = await self._model(text)\n")]),
    mutant("measures-history-in-characters", "room.frame-limit", ROOM, "len(frame.encode())",
           "len(str(message))", case="*/bytes-*"),
    mutant("joins-with-the-device-bearer", "room.no-native-traffic", ROOM,
           "routes.room, self._token", 'routes.room, getattr(self._relay.clock, "bearer", None)',
           also=[("pairing.client", "        session = await self._verify(relay, bearer)\n",
                  "        session = await self._verify(relay, bearer)\n"
                  "        self._clock.bearer = bearer\n")]),
]
# fmt: on
