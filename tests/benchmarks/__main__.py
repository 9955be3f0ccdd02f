"""`make bench`: every figure is a ratio of two things measured in this one run."""

import sys

from tests.benchmarks import canonicalizer, release, runner

BENCHMARKS = {
    "release": release.measure,
    "canonicalizer": canonicalizer.measure,
    "adapter": runner.adapter_overhead,
    "jobs": runner.jobs,
    "virtual-time": runner.virtual_time,
    "backoff": runner.long_backoff,
    "start-up": runner.start_up,
}

for name in sys.argv[1:] or BENCHMARKS:
    for subject, ratio, target in BENCHMARKS[name]():
        verdict = "" if target is None else f"{'meets' if ratio >= target else 'MISSES'} {target:g}"
        print(f"{subject:<72} {ratio:9.2f}  {verdict}", flush=True)
