"""The command lines of Slurm and Grid Engine. Arrays are known by name, and tasks count from 1."""

import re
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar
from xml.etree import ElementTree


class Scheduler(ABC):
    PROGRAMS: ClassVar[tuple[str, ...]]
    TASK_VARIABLE: ClassVar[str]
    RETRIED: ClassVar[frozenset[str]] = frozenset()  # losses that are no fault of the task

    @abstractmethod
    def submission(self, name: str, count: int, options: list[str], log: Path) -> list[str]:
        """A command that submits the script on its standard input, and waits for the array."""

    @abstractmethod
    def losses(self, name: str, said: str) -> dict[int, str]:
        """The tasks that the scheduler has given up, and why. `said` is the submission's errors."""

    @abstractmethod
    def cancel(self, name: str) -> None: ...


class Slurm(Scheduler):
    PROGRAMS = ("sbatch", "squeue", "scancel")
    TASK_VARIABLE = "SLURM_ARRAY_TASK_ID"
    RETRIED = frozenset({"PREEMPTED", "NODE_FAIL", "BOOT_FAIL"})
    _FINAL = RETRIED | {"CANCELLED", "DEADLINE", "FAILED", "OUT_OF_MEMORY", "TIMEOUT"}

    def submission(self, name: str, count: int, options: list[str], log: Path) -> list[str]:
        # A backslash in a file pattern turns % off, and is itself dropped unless doubled.
        special = "\\" if "\\" in str(log) else "%"
        pattern = str(log).replace(special, special * 2)
        own = [f"--job-name={name}", f"--array=1-{count}", f"--output={pattern}"]
        return [
            "sbatch",
            "--requeue",
            "--export=ALL",
            *options,
            *own,
            "--open-mode=append",
            "--wait",
        ]

    def losses(self, name: str, said: str) -> dict[int, str]:
        query = ["--noheader", "--array", "--states=all", f"--name={name}", "--format=%K %T"]
        states = re.findall(r"(?m)^(\d+) (\w+)", _ask("squeue", *query))
        return {int(task): state for task, state in states if state in self._FINAL}

    def cancel(self, name: str) -> None:
        _ask("scancel", f"--name={name}")


class GridEngine(Scheduler):
    """It reruns a pre-empted task by itself, given `-r y`."""

    PROGRAMS = ("qsub", "qstat", "qdel")
    TASK_VARIABLE = "SGE_TASK_ID"

    def submission(self, name: str, count: int, options: list[str], log: Path) -> list[str]:
        # -o gives a meaning to commas, colons and $, so the script opens its own log.
        own = ["-N", name, "-t", f"1-{count}", "-S", "/bin/sh", "-j", "y", "-o", "/dev/null"]
        return ["qsub", "-r", "y", "-V", *options, *own, "-C", "", "-sync", "y"]

    def losses(self, name: str, said: str) -> dict[int, str]:
        endings = re.findall(r"(?m)^(?:Unable to run job|Job) \d+\.(\d+)(.*?)\.?\n", said)
        lost = {int(task): how.strip() or "deleted" for task, how in endings}
        # A task in the error state stays queued, and qsub would wait for ever.
        listing = ElementTree.fromstring(_ask("qstat", "-xml", "-g", "d") or "<none/>")
        for job in listing.iter("job_list"):
            if job.findtext("JB_name") == name and "E" in job.findtext("state", ""):
                lost[int(job.findtext("tasks", "1"))] = "error state"
        return lost

    def cancel(self, name: str) -> None:
        _ask("qdel", name)


SCHEDULERS: dict[str, Scheduler] = {"slurm": Slurm(), "sge": GridEngine()}


def _ask(*command: str) -> str:
    """A scheduler that is too busy to answer has no news; the caller asks again later."""
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        start_new_session=True,
    )
    return "" if result.returncode else result.stdout
