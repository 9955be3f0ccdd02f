"""The model check of every transition table."""

from dataclasses import replace

import pytest

from wiregate.engine.rules import catalogue
from wiregate.model.explore import explore
from wiregate.model.table import load_table, table_names

pytestmark = pytest.mark.parametrize("name", table_names())


def test_invariants_hold_in_every_interleaving(name, record_property):
    table = load_table(name)
    found = explore(table)
    record_property("summary", f"model check {name}: {len(found.paths):,} states explored")
    assert table.invariants
    assert found.counterexamples == {}


def test_every_row_is_reachable_and_names_a_rule(name):
    table = load_table(name)
    used = {id(row) for _, row, _ in explore(table).edges}
    assert [(n, row.event) for n, row in enumerate(table.rows, 1) if id(row) not in used] == []
    assert {row.rule for row in table.rows} - set(catalogue()) == set()


def test_each_invariant_has_a_counterexample_once_some_guard_is_weakened(name):
    table = load_table(name)
    unbroken = set(table.invariants)
    for row in table.rows:
        rows = tuple(replace(r, when=lambda _: True) if r is row else r for r in table.rows)
        unbroken -= explore(replace(table, rows=rows), 5000).counterexamples.keys()
        if not unbroken:
            break
    assert unbroken == set()
