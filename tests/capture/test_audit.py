"""`audit`, on the wire traffic of live cases, written as `record` writes it."""

import asyncio
import json
from collections import Counter
from contextlib import aclosing, suppress
from dataclasses import replace
from fnmatch import fnmatchcase

import pytest

from tests.mutants.hunt import cases_of, results
from tests.mutants.mutant import Mutant, mutants_of
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.scene import Ending, IdleScene
from wiregate.engine.area import areas
from wiregate.engine.bindings import Bindings
from wiregate.engine.catalogue import find_suite
from wiregate.engine.errors import CannotRun
from wiregate.live.scene import Scene
from wiregate.tools.capture import audit
from wiregate.tools.capture.audit import audit_capture, capture_monitors
from wiregate.tools.capture.proxy import EVENT_END
from wiregate.tools.capture.recording import Recording
from wiregate_ref import digest
from wiregate_ref.m1.protocol import BOOTSTRAP
from wiregate_ref.refusal import Refusal

REFERENCE = Mutant("reference", "", ())
AREA_OF = {profile: name for name, area in areas().items() for profile in area.monitors}
ON_THE_WIRE = ("request", "response", "chunk", "message")
LARGEST = 300_000  # The cases about size limits would take most of the time.


def written_cases(profile):
    own = (c for c in cases_of(AREA_OF[profile]) if profile in find_suite(c.suite).profiles)
    return [case for case in own if case.kind == "live"]


def save_capture(scene, path):
    recording, numbers, clients, rest = Recording("http://127.0.0.1"), {}, {}, {}
    for index, entry in enumerate(e for e in scene.journal.trace if e.kind in ON_THE_WIRE):
        request = entry.on or entry
        if entry.kind == "request":
            numbers[entry], clients[entry] = len(numbers), entry.sender
        # Such an answer is to raw frames, which the trace does not hold as messages.
        if request in numbers and not entry.sender.endswith("(not judged)"):
            sender = "client" if entry.sender == clients[request] else "server"
            bodies = [entry.body]
            if entry.kind == "chunk":
                data = entry.body if isinstance(entry.body, bytes) else entry.body.encode()
                *bodies, rest[request] = EVENT_END.split(rest.get(request, b"") + data)
            for body in bodies:
                step = replace(entry, on=None, sender=sender, body=body)
                recording.add(numbers[request], entry.at_ms / 1000 + index / 100_000, step)
    recording.save(path)
    return keys_of(scene)


def keys_of(scene):
    """Those that bootstrap gave, unless a kid had several in turn or the key is too short."""
    replies = (e.json for e in scene.journal.trace if e.on and e.path.endswith(BOOTSTRAP))
    rings = (reply.get("keys") for reply in replies if isinstance(reply, dict))
    given = {(k, str(v)) for ring in rings if isinstance(ring, dict) for k, v in ring.items()}
    kids = Counter(kid for kid, _ in given)
    return {kid: key for kid, key in given if kids[kid] == 1 and is_usable(key)}


def is_usable(key):
    with suppress(Refusal):
        return bool(digest.read_key(key, digest.Binding()))
    return False


async def let_commands_end(scene):
    """A case ends as soon as a wrong command starts, but only its callback shows on the wire."""
    runs = (e.data for e in scene.journal.trace if (e.kind, e.name) == ("event", "executed"))
    wrong = [{"action_id": r["action_id"]} for r in runs if r["action_id"] not in scene.runs]
    due = len(scene.agents.seen(Route.CALLBACK)) + len(wrong)
    for run in wrong:
        scene.client.send("m1-client.finish", run | {"exit_code": 0} | Ending("done\n").streams)
    for _ in range(200):
        if len(scene.agents.seen(Route.CALLBACK)) < due:
            await asyncio.sleep(0.05)


@pytest.fixture
def audits(monkeypatch, tmp_path):
    """Runs cases against a mutant, until the audit of one finds `enough`."""
    scenes, conclude = [], Scene._conclude

    async def remember(scene):
        scenes[:] = [scene]
        if isinstance(scene, IdleScene) and scene._findings:
            await let_commands_end(scene)
        await conclude(scene)

    monkeypatch.setattr(Scene, "_conclude", remember)
    monkeypatch.setattr(Scene, "_let_go", lambda _scene: None)
    monkeypatch.setattr(audit, "_notes", lambda *_: ())  # They load every case, each time.

    async def run(mutant, profile, cases, enough):
        found = {}
        async with aclosing(results(mutant, cases)) as stream:
            async for result in stream:
                if sum(len(entry.body) for entry in scenes[-1].journal.trace) > LARGEST:
                    continue
                keys = save_capture(scenes[-1], tmp_path / "c.har")
                try:
                    report = audit_capture(tmp_path / "c.har", [profile], Bindings(), keys, True)
                except CannotRun as refusal:
                    assert "is traffic of" in str(refusal)
                    continue
                found |= {each.broken: f"{result.case}: {each.message}" for each in report.results}
                if enough(found):
                    break
        return found

    return lambda *arguments: asyncio.run(run(*arguments))


@pytest.mark.slow
@pytest.mark.parametrize("profile", AREA_OF)
def test_the_references_captures_show_no_fault(audits, profile):
    assert audits(REFERENCE, profile, written_cases(profile)[::3], lambda _: False) == {}


@pytest.mark.parametrize(
    "name", ["m1-actions/digest-verifies/tempting", "m1-actions/output-that-is-not-recorded"]
)
def test_a_stand_in_is_not_taken_for_a_bad_digest(audits, name):
    (case,) = (case for case in written_cases("m1-server") if case.id == name)
    assert audits(REFERENCE, "m1-server", [case], bool) == {}


def watched_mutants():
    for profile, area in AREA_OF.items():
        (monitors,) = capture_monitors([profile], Bindings(), {"k": "k" * 32}).values()
        rules = {rule for monitor in monitors for rule in monitor.rules}
        for mutant in mutants_of(area):
            name = f"{area}/{mutant.name}"
            if mutant.rule in rules and not mutant.only_generated and name not in NOT_FOUND:
                yield pytest.param(profile, mutant, id=name)


# A capture can decide their rule, but `audit` does not find this breach of it, for this reason.
NOT_FOUND = {
    "m1/runs-the-latest-twin-once-the-first-verifies": "a callback does not name its command",
    "m1/denial-comes-too-late-for-a-key-fetch": "the wire does not show when a command starts",
    "m1/refresh-never-expires": "its case stays within the slack for a capture's clock",
    "m1/a-refresh-gives-a-short-refresh-token": "a refresh may keep an end that came before it",
    "m1/logs-tokens-in-base64": "a log",
    "remote/ready-before-the-account": "a status that the client publishes",
    "remote/check-reads-the-token": "a file is read",
    "remote/proxy-password-stays-encoded": "a capture does not know the right password",
    "ahp/first-page-only": "a client may stop paging",
    "ahp/empty-page-ends": "a client may stop paging",
    "ahp/blank-cursor-ends": "a client may stop paging",
    "ahp/summary-without-times": "the monitor checks a reply's envelope, not its result",
    "ahp/answers-unknown-notification": "an error with a null id may answer anything",
    "ahp/echoes-first-offer": "a capture does not know the host's versions",
    "ahp/reads-first-offer-only": "a capture does not know the host's versions",
    "ahp/rejection-frees-its-sequence": "only a generated case shows it",
    "ahp/origin-from-the-params": "the monitor does not follow an envelope to another origin",
    "ahp/empty-title-ignored": "the monitor keeps no model of the state",
    "ahp/unsubscribes-everyone": "the monitor does not wait for what is missing",
    "pairing/logs-each-claim": "a log",
    "pairing/saves-the-verifier-to-resume": "storage",
    "pairing/any-200-is-a-session": "the form of a session reply is the product's own",
    "m1/login-keeps-the-exchanged-tokens": "the wire does not show when a login ends",
    "m1/never-refreshes": "a new exchange looks like a new login",
    "m1/expiry-edge-runs": "it is within the slack for a capture's clock",
    "m1/expiry-checked-only-on-arrival": "the wire does not show when a command starts",
    "m1/unreadable-expiry-never-comes": "a product's own time format is not judged",
    "m1/offers-an-expired-keycloak-token": "it is within the slack for a capture's clock",
    "m1/late-refusal-renews-the-first-user": "the wire does not show when a login ends",
    "m1/keys-pass-to-the-next-user": "a capture may lack the fetch that gave a key",
    "m1/checks-before-its-turn": "the wire does not show when a command starts",
    "m1/logs-expired-tokens": "a log",
    "pairing/logs-a-wrong-verifier": "a log",
    "pairing/logs-the-upgrade-of-a-bad-frame": "a log",
    "remote/initializes-only-once": "the monitor knows a connection by its initialize",
    "remote/replies-are-binary": "the monitor does not judge a frame's type",
    "ahp/reply-is-not-kept": "the monitor keeps no model of the state",
}


@pytest.mark.slow
@pytest.mark.parametrize(("profile", "mutant"), list(watched_mutants()))
def test_a_fault_that_shows_on_the_wire_is_found(audits, profile, mutant):
    cases = [c for c in written_cases(profile) if fnmatchcase(c.id, mutant.case or "*")]
    cases = [case for case in cases if mutant.case or mutant.rule in case.rules]
    assert audits(mutant, profile, cases, bool)


def test_it_never_says_conforms_and_names_what_it_cannot_decide(audits, wiregate):
    audits(REFERENCE, "m1-client", written_cases("m1-client")[:1], bool)
    run = wiregate("audit", "c.har", "--html", "r.html", "--junit", "r.xml")
    assert (run.status, "NO FAULT SEEN" in run.stdout, "CONFORMS" in run.stdout) == (0, True, False)
    assert "cannot decide" in run.stdout


def test_a_key_that_cannot_be_used_is_named(wiregate, tmp_path):
    (tmp_path / "keys.json").write_text('{"k": "c2hvcnQ="}')
    (tmp_path / "c.har").write_text('{"log": {"entries": []}}')
    run = wiregate("audit", "c.har", "--keys-file", "keys.json")
    assert (run.status, "needs 32" in run.stderr, "Traceback" in run.stderr) == (2, True, False)


def test_a_capture_of_something_else_is_no_verdict(wiregate, tmp_path):
    request = {"method": "GET", "url": "https://example.invalid/news"}
    entries = [{"startedDateTime": "2027-01-15T08:00:00Z", "request": request}]
    (tmp_path / "c.har").write_text(json.dumps({"log": {"entries": entries}}))
    run = wiregate("audit", "c.har")
    assert (run.status, "wiregate learn" in run.stderr) == (2, True)
