"""How a PureSuite draws its inputs, and shrinks those of a case that has no shrinker."""

from itertools import islice
from random import Random

from wiregate.engine.bindings import Bindings
from wiregate.engine.probe import Probe, refusal
from wiregate.engine.pure_suite import SIZES, PureSuite

OP, QUERY, FRAGMENT = "endpoint.check", "endpoint.query", "endpoint.fragment"


def generator_of(make, **settings):
    suite = PureSuite("endpoint", OP, lambda _probe, _reply: None, **settings)
    suite.generated(QUERY)(make)
    return [*suite.cases("endpoint", Bindings())][-1].generator


def sized(draw):
    return refusal(OP, draw.choice((QUERY, FRAGMENT)), {"url": "a" * draw.size})


def test_every_size_comes_before_any_comes_again():
    drawn = islice(generator_of(sized).draws(Random(1), False), len(SIZES))
    sizes = sorted(len(probe["params"]["url"]) for probe in drawn)
    assert all(-1 <= got - size <= 7 for got, size in zip(sizes, SIZES, strict=True))


def test_an_aimed_case_gets_only_probes_of_its_own_rules():
    for aimed, rules in ((True, {QUERY}), (False, {QUERY, FRAGMENT})):
        drawn = islice(generator_of(sized, aimed=aimed).draws(Random(1), False), 30)
        assert {probe["rule"] for probe in drawn} == rules


def test_smaller_inputs_keep_the_outcome_and_come_shortest_first():
    generator = generator_of(sized, simpler=lambda _: [None, Probe(OP, QUERY, {"url": ""}, {})])
    smaller = [*generator.smaller(refusal(OP, QUERY, {"url": "a" * 100}).to_json())]
    sizes = [len(probe["params"]["url"]) for probe in smaller]
    assert {(probe["rule"], "ok" in probe) for probe in smaller} == {(QUERY, False)}
    assert (sizes[0], max(sizes) < 100, sorted(sizes)) == (1, True, sizes)
