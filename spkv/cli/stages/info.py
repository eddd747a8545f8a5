import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from spkv.cli.stage import stage
from spkv.io.describe import describe
from spkv.report.text import printable

MOST_ROWS = 12
WIDEST_VALUE = 200


@stage(example="spkv info ubm.h5")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print everything, unabridged, as JSON.")
def command(file: Path, as_json: bool) -> None:
    """Tell what FILE holds and, if spkv wrote it, its key and the commands that made it.

    FILE may also be a data directory, a recipe's DATA or EXP, audio, or a list.
    """
    facts = describe(file)
    if as_json:
        print(json.dumps(facts, indent=1))
        return
    facts.pop("parents", None)
    if facts.get("shard") == "1/1":
        del facts["shard"]
    if "options" in facts:
        facts["options"] = " ".join(
            f"--{name.replace('_', '-')}={_inline(value)}"
            for name, value in facts["options"].items()
            if value is not None
        )
    for name, value in facts.items():
        for index, row in enumerate(_rows(name, value)):
            label = "" if index else name.replace("_", " ")
            print(f"{label:22}{printable(row)}")


def _rows(name: str, value: Any) -> Iterator[str]:
    if name in ("commands", "first_lines"):
        yield from value
    elif isinstance(value, dict):
        shown = [item for item in value.items() if item[1] not in ([], {})]
        for key, member in shown[:MOST_ROWS]:
            text = " x ".join(map(str, member)) if name == "datasets" else _inline(member)
            yield f"{key}: {text if len(text) <= WIDEST_VALUE else text[:WIDEST_VALUE] + '...'}"
        if len(shown) > MOST_ROWS:
            yield f"... {len(shown)} in all; --json lists them"
    elif value != "":
        yield _inline(value)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_inline(member)}" for key, member in value.items())
    if isinstance(value, list):
        return ", ".join(map(_inline, value))
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else str(value)
