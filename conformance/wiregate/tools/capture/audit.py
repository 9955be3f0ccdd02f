"""`wiregate audit`: the monitors of the live cases, over a capture of real traffic."""

import pkgutil
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from wiregate import __version__
from wiregate.engine.area import areas
from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case
from wiregate.engine.catalogue import binding_kinds, profile_suites
from wiregate.engine.errors import CannotRun, Violation
from wiregate.engine.results import Implementation, Report, Result, to_result
from wiregate.engine.rules import catalogue
from wiregate.engine.secrets import Secrets
from wiregate.engine.text import count, printable
from wiregate.live.monitors import Monitor, judge
from wiregate.live.timeline import MAX_STEPS_SHOWN, attach_timeline
from wiregate.live.trace import Entry
from wiregate.live.translated import in_spec_form
from wiregate.tools.capture.har import read_har
from wiregate_ref.refusal import Refusal
from wiregate_ref.wire.binding import WireBinding

MAX_FINDINGS_OF_A_RULE = 20


def capture_monitors(
    profiles: list[str], bindings: Bindings, keys: Mapping[str, str]
) -> dict[str, list[Monitor]]:
    known = {name: path for area in areas().values() for name, path in area.monitors.items()}
    for profile in profiles:
        if profile_suites(profile) and profile.lower() not in known:
            raise CannotRun(f"a capture can decide no rule of {profile}; use `wiregate run`")
    chosen = map(str.lower, profiles or known)
    try:
        return {name: list(pkgutil.resolve_name(known[name])(bindings, keys)) for name in chosen}
    except Refusal as refusal:
        raise CannotRun(f"a key in --keys-file cannot be used: {refusal}") from None


def _as_the_spec_says_it(trace: Iterator[Entry], bindings: Bindings) -> Iterator[Entry]:
    for name in bindings.tables:
        binding = bindings.get(name, pkgutil.resolve_name(binding_kinds()[name]))
        if isinstance(binding, WireBinding):
            trace = in_spec_form(trace, binding)
    return trace


class _Audit:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._recent: deque[Entry] = deque(maxlen=MAX_STEPS_SHOWN // 2)
        self._start_ms = self.entries = 0
        self.breaches: Counter[str] = Counter()
        self.results: list[Result] = []

    def watch(self, trace: Iterable[Entry]) -> Iterator[Entry]:
        for entry in trace:
            self.entries += 1
            self._start_ms = self._start_ms or entry.at_ms
            self._recent.append(entry)
            yield entry

    def report(self, violation: Violation) -> None:
        rule = violation.rule or ""
        self.breaches[rule] += 1
        if self.breaches[rule] > MAX_FINDINGS_OF_A_RULE:
            return
        earlier = [entry for entry in violation.evidence if entry not in self._recent]
        secrets = Secrets(self._secrets)
        attach_timeline(violation, [*earlier, *self._recent], self._start_ms, secrets, True)
        about = f"Step {self.entries:,} of the capture."
        case = Case(f"audit/{rule}/{self.breaches[rule]}", (rule,), about, "live", _never_run)
        self.results.append(to_result(case, violation, secrets))


async def _never_run(*_: object) -> None:
    raise CannotRun("a finding in a capture is replayed by `wiregate audit`")


def _notes(audit: _Audit, applied: dict[str, list[Monitor]], bindings: Bindings) -> Iterator[str]:
    watched = {rule for each in applied.values() for m in each if m.applied for rule in m.rules}
    yield f"{count(audit.entries, 'step')} were read. A capture shows only what happened in it."
    if kept := sorted(watched - audit.breaches.keys()):
        yield f"No breach seen: {', '.join(kept)}."
    for profile in applied:
        suites = profile_suites(profile)
        rules = {r for suite in suites for case in suite.cases(bindings) for r in case.rules}
        undecided = [r for r in catalogue() if r in rules - watched - audit.breaches.keys()]
        yield f"A capture cannot decide {len(undecided)} rules of {profile}: {_brief(undecided)}."
    for rule, times in audit.breaches.items():
        if times > MAX_FINDINGS_OF_A_RULE:
            yield f"{rule} was broken {times:,} times; {MAX_FINDINGS_OF_A_RULE} are shown."


def _brief(rules: list[str]) -> str:
    """A family of which no rule is decided stands as `family.*`."""
    family = Counter(rule.partition(".")[0] for rule in catalogue())
    family.subtract(rule.partition(".")[0] for rule in rules)
    names = (r if family[r.partition(".")[0]] else f"{r.partition('.')[0]}.*" for r in rules)
    return ", ".join(dict.fromkeys(names))


def audit_capture(
    path: Path, profiles: list[str], bindings: Bindings, keys: Mapping[str, str], strict: bool
) -> Report:
    started, secrets = time.perf_counter(), Secrets()
    for key in keys.values():
        secrets.add(key)
    monitors, audit = capture_monitors(profiles, bindings, keys), _Audit(secrets)
    every = [monitor for each in monitors.values() for monitor in each]
    for violation in judge(every, audit.watch(_as_the_spec_says_it(read_har(path), bindings))):
        audit.report(violation)
    applied = {name: each for name, each in monitors.items() if any(m.applied for m in each)}
    if not (applied or audit.results):
        raise CannotRun(
            f"nothing in {path} is traffic of {' or '.join(monitors)}. If the product has a wire "
            "of its own, `wiregate learn` writes its binding"
        )
    broken = any(result.blocks(strict) for result in audit.results)
    return Report(
        wiregate=__version__,
        implementation=Implementation(name=printable(path.name)),
        verdict="does not conform" if broken else "no fault seen",
        seed=0,
        strict=strict,
        seconds=round(time.perf_counter() - started, 3),
        suites=["audit"],
        notes=list(_notes(audit, applied, bindings)),
        results=audit.results,
    )
