"""The model check of every transition table."""

import ast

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
