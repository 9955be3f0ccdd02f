"""The model check of every transition table."""

import ast
from dataclasses import replace

import pytest

from wiregate.engine.rules import catalogue
from wiregate.model.check import check
from wiregate.model.explore import explore
from wiregate.model.table import cells, load_table, table_names, table_page

pytestmark = pytest.mark.parametrize("name", table_names())


def test_invariants_hold_in_every_interleaving(name):
    table = load_table(name)
    assert table.invariants
    assert check(table).counterexamples == {}


def test_every_row_is_reachable_and_names_a_rule(name):
    table = load_table(name)
    used = {id(row) for _, row, _ in explore(table).edges}
    assert [(n, row.event) for n, row in enumerate(table.rows, 1) if id(row) not in used] == []
    assert {row.rule for row in table.rows} - set(catalogue()) == set()


def test_invariants_speak_only_of_what_is_observed(name):
    table = load_table(name)
    for _, holds in cells(table_page(name), "Invariants"):
        names = {node.id for node in ast.walk(ast.parse(holds)) if isinstance(node, ast.Name)}
        assert names & (table.variables.keys() - table.history.keys()) == set(), holds


def test_some_state_takes_each_branch_of_a_row(name):
    table, edges = load_table(name), explore(load_table(name)).edges
    for row, (_, _, then, *_) in zip(
        table.rows, cells(table_page(name), "Transitions"), strict=True
    ):
        for node in (n for n in ast.walk(ast.parse(then)) if isinstance(n, ast.IfExp)):
            test = compile(ast.Expression(node.test), "", "eval")
            taken = {bool(eval(test, {}, table.scope(s))) for s, r, _ in edges if r is row}
            assert taken == {True, False}, f"{row.event}: {then}"


@pytest.mark.slow
def test_each_invariant_has_a_counterexample_once_some_row_observes_otherwise(name):
    table = load_table(name)
    unbroken = set(table.invariants)
    words = sorted({word for row in table.rows for word in row.observed})
    for row, word in ((row, word) for word in words for row in table.rows):
        rows = [replace(r, observed=r.observed ^ {word}) if r is row else r for r in table.rows]
        invariants = {text: table.invariants[text] for text in unbroken}
        edited = replace(table, rows=tuple(rows), invariants=invariants)
        if not (unbroken := unbroken - check(edited, True).counterexamples.keys()):
            break
    assert unbroken == set()
