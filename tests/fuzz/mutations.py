"""Small random changes to a valid file."""

# ruff: noqa: SIM905
import json
import re

import h5py
import numpy as np

WORDS = [
    *"0 -1 1e999 1e-999 nan inf -inf 1_0 0x10 1,5 ٣ ² 99999999999999999999 4294967296".split(),
    *"- -- = # | [ ] : , \" ' \\ / . .. %s {} target M x:A :B [] null true 话 <b>".split(),
    *["", " ", "\t", "\n", "\r", "\0", "\x1b", "\x1c", "\x85", "\xa0", "\u2028", "\ufeff"],
    "9" * 5000,
    "x" * 200_000,
]
INTEGERS = [0, 1, 2, 127, 128, 255, 65535, 2**24, 2**31 - 1, 2**31, 2**32 - 1]
VALUES = [
    None,
    True,
    -1,
    1.5,
    "",
    "x",
    "0/0",
    "3/2",
    [],
    [[]],
    [1],
    ["x"],
    {},
    {"x": 1},
    {"x": "y"},
]
NOTES = ["parts", "front_end", "curve", "fallback_models", "fallback_tests"]


def mutate(path, rng):
    if path.suffix == ".h5":
        with h5py.File(path, "r+") as file:
            (_change_header if rng.random() < 0.5 else _change_dataset)(file, rng)
        return
    data = path.read_bytes()
    if path.suffix == ".json" and rng.random() < 0.7:
        fields = json.loads(data)
        fields[name] = _header_value(fields[name := rng.choice(list(fields))], rng)
        path.write_text(json.dumps(fields))
        return
    changes = [_cut, _overwrite, _word, _word] + [_word, _word, _line] * (b"\0" not in data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        data = rng.choice(changes)(data or b" ", rng)
    path.write_bytes(data)


def _position(data, rng):
    """Mostly near the start, where headers are."""
    return rng.randrange(min(len(data), rng.choice([32, 64, 256, len(data), len(data)])))


def _cut(data, rng):
    start = _position(data, rng)
    return data[:start] + data[start + rng.choice([1, 4, 50, len(data)]) :]


def _overwrite(data, rng):
    start = _position(data, rng)
    new = rng.choice([rng.randbytes(1), rng.choice(INTEGERS).to_bytes(4, "little")])
    return data[:start] + new + data[start + len(new) :]


def _word(data, rng):
    """Replace a word, or add to it: a hard one, or another of the file's own."""
    words = list(re.finditer(rng.choice([rb"[\w.]+", rb"[!-~]+"]), data[:4000]))
    if not words:
        return data
    start, end = rng.choice(words).span()
    new = rng.choice(WORDS).encode() if rng.random() < 0.7 else rng.choice(words)[0]
    start, end = rng.choice([(start, end), (start, end), (start, start), (end, end)])
    return data[:start] + new + data[end:]


def _line(data, rng):
    lines = data.splitlines(keepends=True)
    index = rng.randrange(len(lines))
    lines[index : index + rng.choice([1, 1, len(lines)])] = rng.choices(lines, k=rng.randrange(3))
    return b"".join(lines)


def _header_value(old, rng):
    value = rng.choice(VALUES)
    if isinstance(old, str) and old.startswith("{") and rng.random() < 0.7:
        members = json.loads(old)
        return json.dumps(members | {rng.choice([*members, *NOTES]): value})
    return rng.choice([json.dumps(value), rng.choice(WORDS).replace("\0", ""), -1, 1.5, np.inf])


def _change_header(file, rng):
    name = rng.choice([*file.attrs, "notes", "notes", "options"])
    if rng.random() < 0.1:
        del file.attrs[name]
    else:
        file.attrs[name] = _header_value(file.attrs[name], rng)


def _change_dataset(file, rng):
    names = []
    file.visititems(lambda n, node: names.append(n) if isinstance(node, h5py.Dataset) else None)
    old = np.asarray(file[name := rng.choice(names)][()])
    del file[name]
    flat = old.reshape(-1)
    choices = [None, 1.5, "x", flat[:0], flat[:-1], np.tile(flat, 2), old[None], old.T]
    if old.dtype.kind in "fi":
        choices += [-old, 0 * old, old + 1000, old.astype(float), np.full(old.shape, np.nan)]
    if (new := rng.choice(choices)) is not None:
        is_text = isinstance(new, np.ndarray) and new.dtype.kind == "O"
        file.create_dataset(name, data=new, dtype=h5py.string_dtype() if is_text else None)
