import statistics
import time


def seconds(work, repeats=1):
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return time.perf_counter() - started


def speed_ratio(ours, theirs, rounds, repeats=1):
    """How many times faster `ours` is. Rounds alternate, so that load affects both alike."""
    return statistics.median(
        seconds(theirs, repeats) / seconds(ours, repeats) for _ in range(rounds)
    )
