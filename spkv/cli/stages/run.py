import logging
import os
import resource
import sys
import time
import traceback
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path

import click

from spkv.cli import main
from spkv.cli.options import COUNT, InputPath, OutputPath
from spkv.cli.stage import stage
from spkv.io.atomic import STANDARD_STREAM
from spkv.io.header import digest_of
from spkv.io.lineage import digest_json
from spkv.jobs.lock import claim
from spkv.jobs.logs import failure
from spkv.jobs.record import Record, invocation_of, output_digests, stamps

# The terminal gets one line a step; the step's log begins with its command.
logging.getLogger("spkv.cli.stage").addFilter(lambda r: not r.getMessage().startswith("spkv run "))


@stage(
    example="spkv run log/ubm train-ubm --num-gauss 4 feats.h5 ubm.h5",
    allow_interspersed_args=False,
)
@click.option("--cmd", type=click.Choice(["local", "slurm", "sge"]), default="local", help="Where.")
@click.option("--nj", type=COUNT, default=1, help="Jobs for a stage that can be split.")
@click.option("--name", help="The step's name on the terminal.  [default: LOG_PREFIX]")
@click.option("--always", is_flag=True, help="Run even if up to date.")
@click.option("--claim", "descriptor", type=int, help="Only lock this open file descriptor.")
@click.argument("log_prefix")
@click.argument("arguments", metavar="STAGE ARGS...", nargs=-1, type=click.UNPROCESSED)
def command(
    cmd: str,
    nj: int,
    name: str | None,
    always: bool,
    descriptor: int | None,
    log_prefix: str,
    arguments: tuple[str, ...],
) -> None:
    """Run a stage unless its outputs are up to date."""
    if descriptor is not None:
        claim(descriptor, Path(log_prefix))
        return
    name = name or log_prefix
    record_path, log = Path(f"{log_prefix}.json"), Path(f"{log_prefix}.log")
    record, invocation = None if always else Record.load(record_path), invocation_of(arguments)
    if record and record.is_untouched(invocation):
        print(f"{name}: up to date", file=sys.stderr)
        return
    started = time.time()
    target = main.load_stage(arguments[0])
    context = target.parse(list(arguments[1:]))
    inputs = {path: kind.digest for _, kind, path in target.paths(context, InputPath)}
    outputs = {path: kind.digest for _, kind, path in target.paths(context, OutputPath)}
    if always or STANDARD_STREAM in outputs:
        outputs = {}
    module = Path(str(sys.modules[target.callback.__module__].__file__))
    configs = (
        target.make_parser(context)
        .parse_args(target._spell_out_flags(list(arguments[1:])))[0]
        .get("config")
    )
    configs = configs if isinstance(configs, list) else []
    before = stamps([*inputs, *map(Path, configs), module]) if outputs else {}
    plain = all(
        d is digest_of and (p.is_file() or p.is_dir()) for p, d in (inputs | outputs).items()
    )
    lineage = target.lineage(context) if outputs else None
    fingerprint = digest_json([lineage.fingerprint, str(lineage.shard)]) if lineage else ""

    def describe() -> tuple[dict[str, str], dict[str, str]]:
        digests = output_digests(outputs)
        folder = record_path.resolve().parent
        relative = {os.path.relpath(path.resolve(), folder): d for path, d in digests.items()}
        return relative, before | stamps(digests) if plain and digests else {}

    if record and record.fingerprint == fingerprint:
        digests, watched = describe()
        if digests and digests == record.outputs:
            replace(record, watched=watched, invocation=invocation).save(record_path)
            print(f"{name}: up to date", file=sys.stderr)
            return
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w", buffering=1) as stream, redirect_stderr(stream):
        try:
            status = main.run(list(arguments))
        except Exception:
            traceback.print_exc()
            status = 1
    if status > 128:
        raise main.Interrupted(status - 128)
    if status:
        raise failure(f"{name} failed", log)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    now = time.time()
    Record(
        name,
        context.meta["command"],
        now - started,
        usage.ru_utime + usage.ru_stime,
        now,
        fingerprint,
        *describe(),
        invocation,
    ).save(record_path)
    print(f"{name}: done in {now - started:.1f} s", file=sys.stderr)
