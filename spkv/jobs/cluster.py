"""Jobs as a scheduler's array.

`sbatch --wait` and `qsub -sync y` return only when a whole array has ended. So each task also
writes its exit status to a file, which tells of success or failure at once, and the scheduler is
asked now and then about tasks that were killed before they could write one.
"""

import logging
import re
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from pathlib import Path

from spkv.base.errors import UserError, quoted
from spkv.io.lineage import digest_json
from spkv.jobs.logs import failure
from spkv.jobs.schedulers import Scheduler
from spkv.jobs.step import Arguments

log = logging.getLogger(__name__)

# -P: a folder named spkv in the working directory must not stand in for the package.
SPKV = (sys.executable, "-P", "-m", "spkv")
ATTEMPTS = 4
LONGEST_PAUSE = 2.0  # seconds between looks at the status files
LONGEST_SILENCE = 30.0  # seconds between questions to the scheduler
NFS_DELAY = 90.0  # seconds for which a client may not see a new file


@dataclass(frozen=True)
class Resources:
    cpus: int = 1
    gigabytes: int = 4
    hours: float = 12.0

    def fill(self, template: str) -> list[str]:
        """The words of a site's options, with {cpus}, {gb} and {time} filled in."""
        hours, minutes = divmod(max(1, round(self.hours * 60)), 60)
        values = {"cpus": self.cpus, "gb": self.gigabytes, "time": f"{hours}:{minutes:02}:00"}
        try:
            return shlex.split(template.format_map(values))
        except (KeyError, IndexError, AttributeError, ValueError):
            raise UserError(
                "--submit-options: expected closed quotes and only {cpus}, {gb} and {time} in "
                f"braces, found {quoted(template)}"
            ) from None


@dataclass(frozen=True)
class Cluster:
    scheduler: Scheduler
    options: list[str]
    cpus: int

    def run(self, jobs: Mapping[Path, Arguments]) -> Generator[float, None, None]:
        """A `Backend`."""
        for _ in range(ATTEMPTS):
            array = _Array(self, jobs)
            try:
                lost = yield from array.run()
            finally:
                array.close()
            if not lost:
                return
            jobs = {path: jobs[path] for path in lost}
        raise failure(f"job {lost[0].stem} lost its node {ATTEMPTS} times", lost[0])


class _Array:
    """One submission. Its folder, beside the logs, lasts as long as it may have tasks."""

    def __init__(self, cluster: Cluster, jobs: Mapping[Path, Arguments]) -> None:
        self.cluster, self.scheduler, self.jobs = cluster, cluster.scheduler, jobs
        self.logs = dict(enumerate(jobs, 1))
        self.pending = set(self.logs)
        logs = self.logs[1].resolve().parent
        self.prefix = f"spkv-{jobs[self.logs[1]][0]}-{digest_json(str(logs))[:8]}-"
        self.folder = logs / (self.prefix + uuid.uuid4().hex[:6])
        self.messages, self.said = logs / "scheduler.log", logs / "submission.log"
        self.waiter: subprocess.Popen[bytes] | None = None

    def run(self) -> Generator[float, None, list[Path]]:
        """Yield as tasks succeed, and return the logs of those that deserve another attempt."""
        waiter, lost = self._submit(), []
        started = asked = last_alive = time.monotonic()
        while self.pending:
            # Short jobs are noticed quickly, and long ones cost the file server little.
            time.sleep(min(0.1 + (time.monotonic() - started) / 50, LONGEST_PAUSE))
            now, status = time.monotonic(), waiter.poll()
            losses = {}
            if status or now - asked > min(2 + (now - started) / 10, LONGEST_SILENCE):
                said = self.said.read_text(errors="replace")
                losses, asked = self.scheduler.losses(self.folder.name, said), now
            yield from self._collect()
            for task in sorted(self.pending & losses.keys()):
                news = f"job {self.logs[task].stem} was stopped ({losses[task]})"
                if losses[task] not in self.scheduler.RETRIED:
                    raise failure(news, self.logs[task])
                log.warning(f"{news} and will be submitted again")
                self.pending.remove(task)
                lost.append(self.logs[task])
            if status is None:
                last_alive = now
            elif self.pending and ((status and not lost) or now - last_alive > NFS_DELAY):
                what = "failed" if status else f"ended, but no job reported to {self.folder.parent}"
                raise failure(f"{self.scheduler.PROGRAMS[0]} {what}", self.said)
        return lost

    def close(self) -> None:
        if self.waiter:
            self.waiter.terminate()
            self.waiter.wait()
            if self.pending:
                self.scheduler.cancel(self.folder.name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _submit(self) -> subprocess.Popen[bytes]:
        for abandoned in self.folder.parent.glob(self.prefix + "*"):
            log.info(f"cancelling {abandoned.name}, which a killed run of this step left")
            self.scheduler.cancel(abandoned.name)
            shutil.rmtree(abandoned, ignore_errors=True)
        self.folder.mkdir()
        script = self.folder.with_name("array.sh")
        script.write_text(self._script(), errors="surrogateescape")
        command = self.scheduler.submission(
            self.folder.name, len(self.jobs), self.cluster.options, self.messages
        )
        log.info(f"{shlex.join(command)} < {shlex.quote(str(script))}")
        with script.open("rb") as source, self.said.open("wb") as said:
            # In its own session, so that Ctrl-C reaches only us and `close` does things in order.
            self.waiter = subprocess.Popen(
                command,
                stdin=source,
                stdout=subprocess.DEVNULL,
                stderr=said,
                start_new_session=True,
            )
        return self.waiter

    def _script(self) -> str:
        cases = "\n".join(
            f"  {task}) log={shlex.quote(str(path.absolute()))}; "
            f"set -- {shlex.join([*SPKV, *self.jobs[path]])} ;;"
            for task, path in self.logs.items()
        )
        return f"""#!/bin/sh
task=${self.scheduler.TASK_VARIABLE}
folder={shlex.quote(str(self.folder))}
case $task in
{cases}
esac
exec >>"$log" 2>&1
echo "# on $(uname -n), $(date)"
cd {shlex.quote(str(Path.cwd()))} && OMP_NUM_THREADS={self.cluster.cpus} "$@"
status=$?
# Only the scheduler knows whether a signal means that the task will run again.
if [ $status -le 128 ]; then
  {{ echo $status; times; }} >"$folder/$task.tmp" && mv "$folder/$task.tmp" "$folder/$task"
fi
exit $status
"""

    def _collect(self) -> Generator[float, None, None]:
        reported = {int(path.name) for path in self.folder.iterdir() if path.name.isdigit()}
        for task in sorted(self.pending & reported):
            status, _, times = (self.folder / str(task)).read_text().partition("\n")
            if status != "0":
                raise failure(f"job {self.logs[task].stem} failed", self.logs[task])
            self.pending.remove(task)
            spans = re.findall(r"(\d+)m([\d.]+)s", times.replace(",", "."))
            yield sum(60 * int(minutes) + float(seconds) for minutes, seconds in spans)
