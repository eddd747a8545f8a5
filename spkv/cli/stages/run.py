import logging
import os
import resource
import shlex
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spkv.base.errors import UserError, quoted, suggestion
from spkv.base.parallel import thread_count
from spkv.cli.catalog import STAGES
from spkv.cli.options import COUNT, POSITIVE
from spkv.cli.stage import stage
from spkv.jobs.lock import claim
from spkv.jobs.record import Evidence, Record, invocation_of

if TYPE_CHECKING:
    from spkv.jobs.cluster import Cluster

Requests = tuple[tuple[str, int, int, float], ...]

# The terminal gets one line a step; the step's log begins with its command.
logging.getLogger("spkv.cli.stage").addFilter(lambda r: not r.getMessage().startswith("spkv run "))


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
@click.argument("log_prefix")
@click.argument("words", metavar="STAGE ARGS...", nargs=-1, type=click.UNPROCESSED)
def command(
    cmd: str,
    nj: int,
    resources: Requests,
    submit_options: tuple[str, ...],
    name: str | None,
    always: bool,
    descriptor: int | None,
    log_prefix: str,
    words: tuple[str, ...],
) -> None:
    """Run a stage unless it is up to date: unless its options and inputs are those in the record
    LOG_PREFIX.json, and its outputs are as it left them.

    The log is LOG_PREFIX.log, and those of jobs are in LOG_PREFIX.jobs. A stage that writes only
    to standard output always runs.
    """
    if descriptor is not None:
        _cluster(cmd, resources, submit_options, "")
        claim(descriptor, Path(log_prefix))
        return
    if not (arguments := list(words)):
        raise UserError("expected LOG_PREFIX STAGE ARGS..., found no stage (see 'spkv run --help')")
    name, started, path = name or log_prefix, time.time(), Path(f"{log_prefix}.json")
    record = None if always else Record.load(path)
    if record and record.is_untouched(arguments):
        _tell(f"{name}: up to date")
        return

    from spkv.cli.dispatch import Dispatcher  # loads NumPy and HDF5

    dispatcher = Dispatcher(name, log_prefix, arguments)
    step = dispatcher.step
    evidence, invocation = Evidence(step, path.parent), invocation_of(arguments)
    if record and record.fingerprint == evidence.fingerprint:
        outputs, watched = evidence.outputs()
        if outputs and outputs == record.outputs:
            if watched:
                replace(record, invocation=invocation, watched=watched).save(path)
            _tell(f"{name}: up to date")
            return

    is_heavy = step.split_option or any(request[0] == step.stage for request in resources)
    cluster = _cluster(cmd, resources, submit_options, step.stage) if is_heavy else None
    if step.outputs and sys.stderr.isatty():
        print(f"{name} ...", end="\r", file=sys.stderr)
    os.environ["OMP_NUM_THREADS"] = str(thread_count())  # hands --threads on to the stage
    dispatcher.run(nj, cluster.run if cluster else None)

    outputs, watched = evidence.outputs()
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cpu_seconds = sum(u.ru_utime + u.ru_stime for u in usages) + dispatcher.remote_cpu_seconds
    finished, line = time.time(), shlex.join(["spkv", *arguments])
    times = (round(finished - started, 3), round(cpu_seconds, 3), finished)
    Record(name, line, *times, evidence.fingerprint, outputs, invocation, watched).save(path)
    _tell(f"{name}: done in {finished - started:.1f} s")


def _cluster(
    cmd: str, requests: Requests, templates: tuple[str, ...], stage_name: str
) -> "Cluster | None":
    if cmd == "local":
        return None
    from spkv.jobs.cluster import Cluster, Resources
    from spkv.jobs.schedulers import SCHEDULERS

    for program in SCHEDULERS[cmd].PROGRAMS:
        if not shutil.which(program):
            raise UserError(f"--cmd {cmd} needs {program}, which is not on the path")
    table = {request[0]: Resources(*request[1:]) for request in requests}
    known = [name for group in STAGES.values() for name in group]
    if unknown := sorted(table.keys() - set(known)):
        hint = suggestion(unknown[0], known)
        raise UserError(f"--resources: no stage is named {quoted(unknown[0])}{hint}")
    request = table.get(stage_name, Resources())
    options = [word for template in templates for word in request.fill(template)]
    return Cluster(SCHEDULERS[cmd], options, request.cpus)


def _tell(line: str) -> None:
    print(line, file=sys.stderr)
