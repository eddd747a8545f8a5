"""Carrying out a row's plan."""

import json
import os
import shutil
import sys
import time

from tests.benchmarks.plan import Outcome, at_least
from tests.benchmarks.timing import CORES, product_seconds, run

SECOND_CORE_GAIN = 1.7
FEWEST_RUNS, MOST_RUNS, REPEAT_SECONDS = 3, 7, 30


def measure(row, plan, work, reuse_peers, save):
    """Time the plan's jobs and peers, calling `save(result)` after each figure."""
    folder, peer_folder = work / "ours" / row, work / "peers" / row
    shutil.rmtree(folder, ignore_errors=True)
    if not reuse_peers:
        shutil.rmtree(peer_folder, ignore_errors=True)
    result, peers_present = {"size": plan.size, "jobs": [], "conditions": []}, True
    earlier_rounds = [time_round(plan, folder) for _ in range(plan.rounds - 1)]
    for job in plan.jobs:
        bare = sum(product_seconds(*shape) for shape in job.products)
        entry = {"name": job.name, "target": job.target, "bare": bare, "ours": {}, "peers": {}}
        runs = time_job(job, folder)
        for threads, timings in runs.items():
            timings += [timing for other in earlier_rounds for timing in other[job.name][threads]]
            entry["ours"][str(threads)] = announced(row, job.name, middle(timings))
        entry["walls"] = {n: [timing["wall"] for timing in timings] for n, timings in runs.items()}
        result["jobs"].append(entry)
        save(result)
        for peer in job.peers:
            if not shutil.which(peer.needs):
                entry["peers"][peer.name], peers_present = {}, False
                continue
            for threads in peer.threads:
                kept = peer_folder / f"{job.name}, {peer.name}, {threads}.json"
                timing = announced(row, peer.name, time_peer(peer, threads, kept))
                entry["peers"].setdefault(peer.name, {})[str(threads)] = timing
                save(result)
        if job.heavy and len(job.threads) > 1:
            one, every = map(min, entry["walls"].values())
            name = f"{job.name}: gain from {CORES} cores"
            result["conditions"].append(at_least(name, one / every, SECOND_CORE_GAIN))
    timings = {job["name"]: [*job["ours"].values()][-1] for job in result["jobs"]}
    outcome = Outcome(timings, folder, peer_folder if peers_present else None)
    result["conditions"] += plan.conditions(outcome)
    save(result | {"finished": True})
    shutil.rmtree(folder)


def time_round(plan, folder):
    runs = {job.name: time_job(job, folder) for job in plan.jobs}
    shutil.rmtree(folder)
    return runs


def time_job(job, folder):
    """Threads -> timings. A heavy job runs again and again, on one core and on all by turns: on a
    shared host the second core's speed changes from second to second."""
    runs, started = {threads: [] for threads in job.threads}, time.monotonic()
    for count in range(1, MOST_RUNS + 1):
        for threads, timings in runs.items():
            if job.heavy:  # else a run would pay for deleting or syncing an earlier one's files
                remove(folder / job.command[-1])
                os.sync()
            timings.append(run(job.command, folder, threads))
        enough = count >= FEWEST_RUNS and time.monotonic() - started > REPEAT_SECONDS
        if not job.heavy or (enough and count % 2):
            break
    return runs


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def middle(timings):
    return sorted(timings, key=lambda timing: timing["cpu"])[len(timings) // 2]


def time_peer(peer, threads, kept):
    if kept.exists():
        return json.loads(kept.read_text()) | {"reused": True}
    timing = run(peer.command, kept.parent, threads, threads if peer.blas else 1)
    kept.write_text(json.dumps(timing))
    return timing


def announced(row, name, timing):
    print(f"{row}: {name}: {timing['wall']:.2f} s, {timing['cpu']:.2f} s of CPU", file=sys.stderr)
    return timing
