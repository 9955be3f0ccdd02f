"""One target under atheris: `python -m fuzz.worker TARGET [LIBFUZZER ARGUMENT...]`."""

import sys
from random import Random

import atheris

from fuzz import targets
from fuzz.json_mutator import mutate_json

# The oracles are instrumented too: their branches are the spec's.
INSTRUMENTED = ["wiregate_ref", "wiregate", "fuzz", "ipaddress"]


def main() -> None:
    name, *arguments = sys.argv[1:]
    with atheris.instrument_imports(include=INSTRUMENTED):
        target = targets.load(name)

    def mutate(data: bytes, max_size: int, seed: int) -> bytes:
        rng = Random(seed)
        choice = rng.random()
        as_json = choice < 0.4 and getattr(target, "JSON", False)
        if as_json and (changed := mutate_json(data, target.WORDS, rng)):
            return changed[:max_size]
        if choice < 0.6:
            at = rng.randint(0, len(data))
            word: bytes = rng.choice(target.WORDS).encode(errors="surrogateescape")
            return (data[:at] + word + data[at + rng.choice((0, 0, 1, 2, 4)) :])[:max_size]
        return bytes(atheris.Mutate(data, max_size))

    limit = f"-max_len={getattr(target, 'MAX_BYTES', 2048)}"
    atheris.Setup([sys.argv[0], limit, *arguments], target.check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
