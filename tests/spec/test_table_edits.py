"""Each table with one word added to, or dropped from, what one row observes."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

import pytest

from wiregate.model.check import check
from wiregate.model.explore import explore
from wiregate.model.table import load_table, table_names

pytestmark = pytest.mark.slow

# The words that do harm when added (+) or dropped (-): in any row, only `on` some events, or on
# all `but` some. An edit that is not here changes a label, a timing or a harmless extra step.
HARMFUL = {
    "ahp-actions": "+accepted, +refused, -accepted, -refused",
    "ahp-catalogue": "-listing",
    "ahp-dispatch": "+turn, +cancel, +accepted, +refused, -accepted, -refused, -uncertain",
    # Once it has negotiated, a client may read anything.
    "ahp-host-connection": "+snapshot on offer_* list_early ping*, +result on offer_* list_early",
    "ahp-host-session": "+relayed, -relayed, -echo",
    # By `host_answers` it has subscribed, with both checks passed.
    "ahp-leases": "+subscribe but host_answers, +granted, +state, +history, +progress",
    "ahp-negotiation": "+listed",
    "ahp-registry": "+file, +legacy",
    "app-server": "+upgraded, +result on token-* other-path",
    "m1-approval-gate": "+ran, -ran, -rejected",
    "m1-delivery": "-posted, -resumed",
    "m1-key-cache": "+ran, -ran, -rejected, -fetched on ttl_then_act",
    "m1-server-exchange": "+accepted",
    "m1-server-session": "+recorded, +delivered, -recorded, -delivered",
    "m1-token-lifecycle": "+served, +exchange, +refresh, -served",
    "pairing-bearer": "+open, +session, -open",
    # A client that holds the bearer may ask for its session again.
    "pairing-client": "+claim, +control, +kept, -kept, +session but accept* session_* restart_and*",
    "pairing-control": "+subscribe, +turn, +approval, +denial, +answer, +read, +mode, +create",
    "pairing-relay": "+bearer",
    "pairing-room": "+accepted",
    "remote-connection": "+send, +ready, +result, -result, -error, -ended",
    "remote-health": "+token-read, +healthy, +GET /healthz on diagnose, +GET /readyz on diagnose",
    "remote-leases": "+readable on show*",
    "remote-profiles": "+dial, +token-read, +process-start, +hang-up but apply use-local reconnect",
    "remote-retry": "+send, +result, -result, -error, -timeout, -ended",
    # Only a `to-` event makes an attempt, and the way matters only where the rules fix it.
    "remote-route": "+handshake on to-*, +ready, +direct on to-name to-address to-foreign* to-alias"
    ", +proxy on to-literal to-localhost to-foreign* to-alias to-exempt-name",
    "remote-startup": "+token-read, +handshake, +signed-in, -fails-timeout",
    "remote-watchdog": "+ready, +send, -hang-up on tick, -down on tick",
}


def is_listed(name, edit, event):
    for entry in HARMFUL[name].split(", "):
        listed, how, events = re.fullmatch(r"(.+?)(?: (on|but) (.+))?", entry).groups("")
        if listed == edit:
            return any(fnmatchcase(event, glob) for glob in events.split()) == (how == "on")
    return False


def is_allowed_anyway(table, states, row, word):
    """Whether, wherever the row applies, another row of its event differs from it in this word."""
    return all(
        any((word in other.observed) != (word in row.observed) for other, _ in moves)
        for moves in (table.moves(state)[row.event] for state in states)
    )


def edits(table):
    """Every single edit, with whether it is harmful."""
    states = {}
    for state, row, _ in explore(table).edges:
        states.setdefault(row, []).append(state)
    for word in sorted({word for row in table.rows for word in row.observed}):
        for row in table.rows:
            edit = ("-" if word in row.observed else "+") + word
            listed = is_listed(table.name, edit, row.event)
            yield row, edit, listed and not is_allowed_anyway(table, states[row], row, word)


def broken_by(table, row, observed):
    rows = tuple(replace(each, observed=observed) if each is row else each for each in table.rows)
    return check(replace(table, rows=rows), stop_at_first=True).counterexamples.keys()


def forms(row, edit):
    """A mistake may come beside a refusal, or in its place."""
    observed = row.observed ^ {edit[1:]}
    return {observed, observed - ({"refused", "rejected"} - {edit[1:]})}


@pytest.mark.parametrize("name", table_names())
def test_every_harmful_edit_has_a_counterexample(name):
    table = load_table(name)
    harmful = [(row, edit) for row, edit, harms in edits(table) if harms]
    listed = {re.split(" on | but ", entry)[0] for entry in HARMFUL[name].split(", ")}
    assert {edit for _, edit in harmful} == listed
    missed = [
        f"{edit} in row {table.rows.index(row) + 1}, {row.event}"
        for row, edit in harmful
        if not all(broken_by(table, row, observed) for observed in forms(row, edit))
    ]
    assert missed == []


@pytest.mark.parametrize("name", table_names())
def test_each_invariant_has_a_counterexample_after_some_edit(name):
    table = load_table(name)
    unbroken = dict(table.invariants)
    for row, edit, _ in sorted(edits(table), key=lambda each: not each[2]):
        for text in broken_by(replace(table, invariants=unbroken), row, row.observed ^ {edit[1:]}):
            del unbroken[text]
        if not unbroken:
            break
    assert list(unbroken) == []
