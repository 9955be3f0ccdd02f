"""The faults of `wiregate serve ahp-host`, apart from its code so that --help stays fast."""

FAULTS = {
    "old-version": "initialize is answered with 0.7.0",
    "refuse": "initialize gets -32005, and the connection stays open",
    "stall": "initialize gets no answer",
    "drop": "the connection closes right after initialize",
    "no-echo": "an action takes effect, but its sender gets no echo",
    "reject": "every action is rejected",
    "duplicate": "every action is delivered twice",
}
