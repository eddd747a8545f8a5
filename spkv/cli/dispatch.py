"""Where a recipe's step runs: in this process, in local jobs or on a cluster."""

import gc
import logging
import shlex
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, redirect_stderr
from pathlib import Path

import click

from spkv.base.errors import UserError
from spkv.base.shard import WHOLE
from spkv.base.signals import replace_handlers, restore_handlers
from spkv.cli import main
from spkv.cli.options import InputPath, OutputPath
from spkv.cli.stage import Stage, progress
from spkv.io.atomic import STANDARD_STREAM
from spkv.io.lineage import Lineage
from spkv.jobs.local import LocalJobs
from spkv.jobs.logs import failure
from spkv.jobs.splitting import Splitter
from spkv.jobs.step import Arguments, Backend, Step
from spkv.jobs.work import PartsFolder

log = logging.getLogger(__name__)

CLEANUP_SECONDS = 10


class Dispatcher:
    """A parsed step. Its log is LOG_PREFIX.log, and its jobs' logs are in LOG_PREFIX.jobs."""

    def __init__(self, name: str, log_prefix: str, arguments: Arguments) -> None:
        self._name = name
        self._log, self._job_logs = Path(f"{log_prefix}.log"), Path(f"{log_prefix}.jobs")
        self._backend: Backend = LocalJobs(main.run).run
        self.remote_cpu_seconds = 0.0
        try:
            stage = main.load_stage(arguments[0])
            self._context = stage.parse(arguments[1:])
            self.step = _describe(stage, self._context, arguments)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None

    def run(self, count: int, cluster: Backend | None) -> None:
        step, self._backend = self.step, cluster or self._backend

        def run_one(label: str, arguments: Arguments) -> None:
            self._run_jobs({label: arguments}) if cluster else self._run_here(arguments)

        splitter = Splitter(step, count, self._run_jobs)
        split_option = step.split_option if count > 1 else None
        with self._logging(), _one_interrupt():
            if cluster or split_option:
                log.info(shlex.join(["spkv", *step.arguments]))
            if split_option == "--accumulate":
                splitter.run_passes(lambda arguments: run_one("update", arguments))
            elif split_option == "--shard":
                splitter.run_shards(self._merge_scores if step.stage == "score" else None)
            else:
                run_one("1", step.arguments)
                if step.split_option == "--shard":
                    PartsFolder(step.out).keep_only([])

    def _merge_scores(self, parts: list[Path]) -> None:
        """The parts are then deleted, so OUT gets the lineage of the undivided step."""
        from spkv.cli.stages.merge_scores import merge_scores

        merge_scores(self._context.params["trials"], parts, self.step.out, self.step.lineage)

    def _run_here(self, arguments: Arguments) -> None:
        try:
            status = main.run(arguments)
        except Exception:
            traceback.print_exc()
            status = 1
        gc.collect()  # closes the stage's files and frees its arrays before the next one starts
        gc.freeze()  # what is left is loaded code, which later collections need not search
        if status > 128:
            raise main.Interrupted(status - 128)
        if status:
            raise failure(f"{arguments[0]} failed", self._log)

    def _run_jobs(self, jobs: Mapping[str, Arguments]) -> None:
        if not jobs:
            return
        self._job_logs.mkdir(exist_ok=True)
        by_log = {self._job_logs / f"{label}.log": job for label, job in jobs.items()}
        with closing(self._backend(by_log)) as endings:
            self.remote_cpu_seconds += sum(progress(endings, len(jobs), self._name))

    @contextmanager
    def _logging(self) -> Iterator[None]:
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with (
            self._log.open("w", buffering=1, errors="backslashreplace") as stream,
            redirect_stderr(stream),
        ):
            logging.basicConfig(format="%(message)s", force=True)
            try:
                yield
            except UserError as error:
                raise UserError(f"{self._name}: {error}") from None


@contextmanager
def _one_interrupt() -> Iterator[None]:
    """A signal often comes twice, directly and from the recipe's shell. The second must not cut
    short the cancelling of jobs."""
    deaf_until = 0.0

    def interrupt(number: int, _frame: object) -> None:
        nonlocal deaf_until
        if time.monotonic() > deaf_until:
            deaf_until = time.monotonic() + CLEANUP_SECONDS
            raise main.Interrupted(number)

    earlier = replace_handlers(interrupt)
    try:
        yield
    finally:
        if not deaf_until:
            restore_handlers(earlier)


def _describe(stage: Stage, context: click.Context, arguments: Arguments) -> Step:
    given = context.params
    written = [(path, kind) for _, kind, path in stage.paths(context, OutputPath)]
    outputs = {path: kind.digest for path, kind in written}
    if not outputs or STANDARD_STREAM in outputs or given.get("accumulate") or given.get("update"):
        return Step(arguments, Lineage(arguments[0]), {}, None)
    inputs = [path.resolve() for _, _, path in stage.paths(context, InputPath)]
    is_divisible = (
        [kind.dir_okay for _, kind in written] == [False]  # one file
        and written[0][0].resolve() not in inputs  # which the stage itself refuses
        and all(path.is_file() or path.is_dir() for path in inputs)  # a pipe has one reader
        and given.get("shard", WHOLE) == WHOLE
    )
    option = next((f"--{name}" for name in ("accumulate", "shard") if name in given), None)
    return Step(arguments, stage.lineage(context), outputs, option if is_divisible else None)
