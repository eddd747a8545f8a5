import os
import shlex
import shutil
import sys
import time
from pathlib import Path

import click

from spkv.base.errors import UserError, quoted, suggestion
from spkv.base.parallel import thread_count
from spkv.cli import main
from spkv.cli.catalog import STAGES
from spkv.cli.dispatch import Dispatcher
from spkv.cli.options import COUNT, POSITIVE
from spkv.cli.stage import stage
from spkv.jobs.cluster import Cluster, Resources
from spkv.jobs.lock import claim
from spkv.jobs.record import Record, output_digests
from spkv.jobs.requests import serve
from spkv.jobs.schedulers import SCHEDULERS

Requests = tuple[tuple[str, int, int, float], ...]


@stage(
    example="spkv run --nj 2 log/ubm train-ubm --num-gauss 4 feats.h5 ubm.h5",
    allow_interspersed_args=False,
)
@click.option(
    "--cmd", type=click.Choice(["local", "slurm", "sge"]), default="local", help="Where jobs run."
)
@click.option(
    "--nj",
    type=click.IntRange(1, 1000),
    default=1,
    help="Jobs for a stage that has --shard or --accumulate.",
)
@click.option(
    "--resources",
    type=(str, COUNT, COUNT, POSITIVE),
    multiple=True,
    metavar="STAGE CPUS GB HOURS",
    help="What each job of a stage asks of the cluster. A stage that is not named and cannot be "
    "divided runs on this machine.",
)
@click.option(
    "--submit-options",
    multiple=True,
    help="Options for sbatch or qsub, in which {cpus}, {gb} and {time} are filled in.",
)
@click.option("--name", help="The step's name in messages and its record.  [default: LOG_PREFIX]")
@click.option("--always", is_flag=True, help="Run even if up to date.")
@click.option(
    "--claim",
    "descriptor",
    type=click.IntRange(min=3),
    metavar="FD",
    help="For recipes: run no stage, but check the options and lock the folder LOG_PREFIX through "
    "a file that the shell holds open.",
)
@click.option(
    "--serve",
    "pipes",
    type=(int, int),
    metavar="FD FD",
    help="For recipes: stay, read one run's arguments after another from the first descriptor, "
    "and answer on the second.",
)
@click.argument("words", metavar="LOG_PREFIX STAGE ARGS...", nargs=-1, type=click.UNPROCESSED)
def command(
    cmd: str,
    nj: int,
    resources: Requests,
    submit_options: tuple[str, ...],
    name: str | None,
    always: bool,
    descriptor: int | None,
    pipes: tuple[int, int] | None,
    words: tuple[str, ...],
) -> None:
    """Run a stage unless it is up to date: unless its options and inputs are those in the record
    LOG_PREFIX.json, and its outputs are as it left them.

    The log is LOG_PREFIX.log, and those of jobs are in LOG_PREFIX.jobs. A stage that writes only
    to standard output always runs.
    """
    if pipes:
        raise click.exceptions.Exit(serve(*pipes, lambda request: main.run(["run", *request])))
    if len(words) < (1 if descriptor else 2):
        raise UserError("expected LOG_PREFIX STAGE ARGS... (see 'spkv run --help')")
    log_prefix, *arguments = words
    if descriptor:
        _cluster(cmd, resources, submit_options, "")
        claim(descriptor, Path(log_prefix))
        return

    name, path = name or log_prefix, Path(f"{log_prefix}.json")
    started, cpu_before = time.time(), _cpu_seconds()
    dispatcher = Dispatcher(name, log_prefix, arguments)
    step = dispatcher.step
    if not always and (record := Record.load(path)) and record.vouches_for(step, path.parent):
        print(f"{name}: up to date", file=sys.stderr)
        return

    is_heavy = step.split_option or any(request[0] == step.stage for request in resources)
    cluster = _cluster(cmd, resources, submit_options, step.stage) if is_heavy else None
    if step.outputs and sys.stderr.isatty():
        print(f"{name} ...", end="\r", file=sys.stderr)
    os.environ["OMP_NUM_THREADS"] = str(thread_count())  # hands --threads on to the stage
    dispatcher.run(nj, cluster.run if cluster else None)

    record = Record(
        name=name,
        command=shlex.join(["spkv", *arguments]),
        seconds=round(time.time() - started, 3),
        cpu_seconds=round(_cpu_seconds() - cpu_before + dispatcher.remote_cpu_seconds, 3),
        finished=time.time(),
        fingerprint=step.fingerprint,
        outputs=output_digests(step.outputs, path.parent),
    )
    record.save(path)
    print(f"{name}: done in {record.seconds:.1f} s", file=sys.stderr)


def _cpu_seconds() -> float:
    """Of this process and its finished children."""
    return sum(os.times()[:4])


def _cluster(
    cmd: str, requests: Requests, templates: tuple[str, ...], stage_name: str
) -> Cluster | None:
    table = {request[0]: Resources(*request[1:]) for request in requests}
    known = [name for group in STAGES.values() for name in group]
    if unknown := sorted(table.keys() - set(known)):
        hint = suggestion(unknown[0], known)
        raise UserError(f"--resources: no stage is named {quoted(unknown[0])}{hint}")
    request = table.get(stage_name, Resources())
    options = [word for template in templates for word in request.fill(template)]
    if cmd == "local":
        return None
    for program in SCHEDULERS[cmd].PROGRAMS:
        if not shutil.which(program):
            raise UserError(f"--cmd {cmd} needs {program}, which is not on the path")
    return Cluster(SCHEDULERS[cmd], options, request.cpus)
