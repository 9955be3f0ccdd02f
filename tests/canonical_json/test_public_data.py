"""The reference against the public test data, which is read in place."""

import hashlib
import math
import struct
from itertools import islice

from wiregate_ref.canonical import canonicalize, format_number
from wiregate_ref.refusal import Refusal


def accepted(path):
    try:
        return canonicalize(canonical := canonicalize(path.read_bytes())) == canonical
    except Refusal:
        return False


def test_rfc_8785_files(shared_data):
    folder = shared_data / "json-canonicalization"
    outputs = {path.name: canonicalize(path.read_bytes()) for path in (folder / "input").iterdir()}
    assert outputs == {path.name: path.read_bytes() for path in (folder / "output").iterdir()}
    assert len(outputs) == 6


def test_json_test_suite(shared_data):
    paths = list((shared_data / "JSONTestSuite" / "test_parsing").iterdir())
    surprises = {path.stem for path in paths if accepted(path) != path.name.startswith("y_")}
    assert len(paths) == 318
    assert surprises == {
        "y_object_duplicated_key",
        "y_object_duplicated_key_and_value",
        "i_number_too_big_pos_int",  # It is 1e20.
    }


def as_double(bits):
    return struct.unpack("<d", struct.pack("<Q", bits))[0]


def number_sequence(folder):
    yield from (int(line, 16) for line in (folder / "es6-static-bits.txt").read_text().split())
    yield from range(0x0010000000000000, 0x0010000000000000 + 2000)
    block = bytes(32)
    while block := hashlib.sha256(block).digest():
        patterns = struct.unpack("<4Q", block)
        yield from (b for b in patterns if as_double(b) != 0 and math.isfinite(as_double(b)))


def test_number_sequence_to_100_000(shared_data):
    folder = shared_data / "json-canonicalization"
    patterns = list(islice(number_sequence(folder), 100_000))
    doubles = list(map(as_double, patterns))
    texts = canonicalize(repr(doubles).encode())[1:-1].decode().split(",")
    lines = "".join(f"{bits:x},{text}\n" for bits, text in zip(patterns, texts, strict=True))
    published = (folder / "es6-checksums.tsv").read_text()
    assert f"100000\t{len(lines)}\t{hashlib.sha256(lines.encode()).hexdigest()}" in published
    assert texts == list(map(format_number, doubles))
