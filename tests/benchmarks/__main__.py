import json
import shutil
import sys
from fnmatch import fnmatch
from pathlib import Path

import click

from tests.benchmarks import frames, heavy, recipes, scale, stages, subspaces, tables
from tests.benchmarks.inputs import Inputs
from tests.benchmarks.measuring import measure
from tests.benchmarks.timing import CommandFailed, load_into_cache, run

ROWS = frames.ROWS | subspaces.ROWS | stages.ROWS | heavy.ROWS | scale.ROWS | recipes.ROWS
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
SYNTHETIC = (
    "synthetic voices, which prune and converge unlike real ones; give --data for real speech"
)


def chosen(patterns):
    """A pattern is a row, the part before its slash, or a glob."""
    rows = []
    for pattern in ",".join(patterns).split(","):
        found = [row for row in ROWS if fnmatch(row, pattern) or row.startswith(f"{pattern}/")]
        if not found:
            raise click.UsageError(f"no row is named {pattern!r}; --help lists them")
        rows += found
    return list(dict.fromkeys(rows))


@click.command(context_settings={"show_default": True}, epilog="\b\nRows:\n  " + "\n  ".join(ROWS))
@click.option("--data", type=FOLDER, help="A recipe's DATA folder. Default: synthetic voices.")
@click.option("--work", type=FOLDER, default="exp/bench", help="Keeps inputs and results.json.")
@click.option("--only", multiple=True, help="Rows, in order, as in: features,'*/main',scale/long")
@click.option("--skip", multiple=True, help="Rows to leave out.")
@click.option("--scale", type=click.FloatRange(0, 1, True), default=1.0, help="Shrinks every size.")
@click.option("--prepare", is_flag=True, help="Make the inputs and time nothing.")
@click.option("--show", is_flag=True, help="Print the saved results and time nothing.")
@click.option("--reuse-peers", is_flag=True, help="Keep peers' earlier times, marked as such.")
@click.option("--warm-up/--no-warm-up", default=True, help="Fill numba's cache first.")
def main(data, work, only, skip, scale, prepare, show, reuse_peers, warm_up):
    """Time spkv's stages as whole processes, beside scikit-learn and the Kaldi on the path.

    Prints Markdown tables of all that has been measured in the work folder. A missed target is a
    result; only a command that fails makes the exit status 1. It needs Linux.
    """
    rows = [row for row in chosen(only or ["*"]) if not skip or row not in chosen(skip)]
    saved = work / "results.json"
    settings = {"speech": str(data or SYNTHETIC), "scale": scale}
    results = json.loads(saved.read_text()) if saved.exists() else settings | {"rows": {}}
    if show and not results["rows"]:
        raise click.UsageError(f"nothing has been measured in {work}")
    if show:
        return print(tables.markdown(results))
    if results | settings != results:
        raise click.UsageError(f"{work} was made with another --data or --scale; choose a new one")
    if data and not (data / "trials").is_file():
        raise click.UsageError(f"--data: {data} needs train/, enroll/, test/ and trials")

    def save(update):
        merged = results["rows"] | update
        results["rows"] = {row: merged[row] for row in ROWS if row in merged}
        work.mkdir(parents=True, exist_ok=True)
        (draft := saved.with_suffix(".new")).write_text(json.dumps(results, indent=1))
        draft.replace(saved)

    save({})
    inputs, plans, failures = Inputs(work, data, scale), {}, 0
    for row in rows:
        inputs.used = set()
        plans[row] = ROWS[row](inputs), inputs.used
    if warm_up:
        print("warming up", file=sys.stderr)
        shutil.rmtree(work / "ours/warm-up", ignore_errors=True)
        for command in recipes.warm_up(inputs):
            run(command, work / "ours/warm-up")
    if prepare:
        return None
    results["hardware"] = tables.hardware()
    for row, (plan, used) in plans.items():
        save({row: {"size": plan.size, "jobs": [], "conditions": []}})
        for path in used:
            load_into_cache(path)
        try:
            measure(row, plan, work, reuse_peers, lambda result, row=row: save({row: result}))
        except CommandFailed as failure:
            print(f"{row}: {failure}", file=sys.stderr)
            save({row: results["rows"][row] | {"error": str(failure)}})
            failures += 1
    print(tables.markdown(results))
    return sys.exit(failures > 0)


if __name__ == "__main__":
    try:
        main()
    except CommandFailed as failure:
        sys.exit(f"error: {failure}")
