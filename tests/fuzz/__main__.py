"""Change valid inputs at random and run stages on them. A stage may accept or refuse; a traceback,
a crash or a hang is a fault.

    python -m tests.fuzz [--cases N] [--seed S] [--keep DIR] [TARGET...]
"""

import argparse
import os
import random
import resource
import shutil
import signal
import sys
import traceback
from collections import Counter
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from spkv.cli.main import run
from tests.fuzz.mutations import mutate
from tests.fuzz.targets import TARGETS

CPU_SECONDS = 20  # for one case
TRACEBACK = 70  # an exit status


def run_all(commands, file):
    """The worst status of `commands`, with their output in the file `log`."""
    shutil.rmtree("out", ignore_errors=True)
    saved = [os.dup(1), os.dup(2)]
    with Path("log").open("w") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    try:
        return max(run([word.format(file) for word in command.split()]) for command in commands)
    except Exception:
        traceback.print_exc()
        return TRACEBACK
    finally:
        sys.stdout.flush()
        for descriptor, original in enumerate(saved, 1):
            os.dup2(original, descriptor)
            os.close(original)


def run_apart(commands, file):
    """In a process of its own, so that a crash in compiled code is reported too."""
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        signal.alarm(10 * CPU_SECONDS)
        os._exit(run_all(commands, file))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def fuzz(name, options):
    """Count the cases that are accepted, refused and faulty."""
    files, commands = TARGETS[name]()
    # This also loads each stage once, before the forks.
    for file in files if any("{}" in command for command in commands) else files[:1]:
        assert run_all(commands, file) == 0, Path("log").read_text()
    counts, seen = Counter(), set()
    for case in range(options.cases):
        rng = random.Random(f"{options.seed} {name} {case}")
        file = Path(rng.choice(files))
        original = file.read_bytes()
        mutate(file, rng)
        status = run_apart(commands, file)
        counts[outcome := {0: "accepted", 1: "refused"}.get(status, "faults")] += 1
        if outcome == "faults":
            lines = Path("log").read_text(errors="replace").splitlines()
            place = [
                line.strip() for line in lines if line.startswith("  File") and "spkv/" in line
            ]
            if (where := place[-1] if status == TRACEBACK else f"signal {-status}") not in seen:
                seen.add(where)
                print(
                    f"FAULT {name}, case {case}, {file}\n  {where}\n  {lines[-1][:200]}", flush=True
                )
                if options.keep:
                    shutil.copytree(".", options.keep / f"{name}-{case}", dirs_exist_ok=True)
        file.write_bytes(original)
    return counts


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__.split("\n\n")[0])
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--cases", type=int, default=300, help="for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=lambda text: Path(text).resolve(), help="for faults' files")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no target is named {unknown.pop()}")
    os.environ["OMP_NUM_THREADS"] = "1"  # no threads before a fork
    faults = 0
    for name in options.targets or TARGETS:
        with TemporaryDirectory() as folder, chdir(folder):
            counts = fuzz(name, options)
        outcomes = ("accepted", "refused", "faults")
        print(f"{name:20}", *(f"{counts[x]:6} {x}" for x in outcomes), flush=True)
        faults += counts["faults"]
    return bool(faults)


sys.exit(main())
