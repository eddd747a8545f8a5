"""What a row asks to have timed. A row is a function that makes its inputs and returns a Plan."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.benchmarks.timing import CORES

ONE, ALL, BOTH = (1,), (CORES,), tuple(sorted({1, CORES}))


@dataclass(frozen=True)
class Peer:
    name: str
    command: list | str  # its thread count is $OMP_NUM_THREADS
    threads: tuple = ONE
    needs: str = "ivector-extract"  # a program that must be on the path
    blas: bool = False  # whether its threads are BLAS's


@dataclass(frozen=True)
class Job:
    """A plan's jobs run in order in one folder, so each may read what an earlier one wrote."""

    name: str
    command: list | str
    threads: tuple = BOTH
    peers: tuple = ()
    target: float | None = None  # times faster than each peer, in CPU time, on the fewest threads
    products: tuple = ()  # (rows, inner, columns) of the matrix products that define the job
    heavy: bool = False  # whether it must gain from a second core


@dataclass(frozen=True)
class Plan:
    size: str
    jobs: list
    conditions: Callable = lambda outcome: []
    rounds: int = 1  # of all the jobs, each round in an empty folder


@dataclass(frozen=True)
class Outcome:
    """What a plan's conditions are judged on."""

    timings: dict  # job's name -> timing on the most threads
    folder: object
    peer_folder: object  # None if a peer is missing


def stage(name, *arguments, label="", **options):
    return Job(f"{name} {label}".strip(), ["spkv", name, *arguments], **options)


def at_most(name, value, limit):
    """A condition. A limit of None stands for the figure of a missing peer."""
    return {"name": name, "value": value, "relation": "≤", "limit": limit}


def at_least(name, value, limit):
    return {"name": name, "value": value, "relation": "≥", "limit": limit}
