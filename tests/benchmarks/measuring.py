"""Carrying out a row's plan."""

import json
import shutil
import sys

from tests.benchmarks.plan import Outcome, at_least
from tests.benchmarks.timing import CORES, product_seconds, run

SECOND_CORE_GAIN = 1.7


def measure(row, plan, work, reuse_peers, save):
    """Time the plan's jobs and peers, calling `save(result)` after each figure."""
    folder, peer_folder = work / "ours" / row, work / "peers" / row
    shutil.rmtree(folder, ignore_errors=True)
    if not reuse_peers:
        shutil.rmtree(peer_folder, ignore_errors=True)
    result, peers_present = {"size": plan.size, "jobs": [], "conditions": []}, True
    for job in plan.jobs:
        bare = sum(product_seconds(*shape) for shape in job.products)
        entry = {"name": job.name, "target": job.target, "bare": bare, "ours": {}, "peers": {}}
        for threads in job.threads:
            entry["ours"][str(threads)] = announced(
                row, job.name, run(job.command, folder, threads)
            )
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
            one, every = (timing["wall"] for timing in entry["ours"].values())
            name = f"{job.name}: gain from {CORES} cores"
            result["conditions"].append(at_least(name, one / every, SECOND_CORE_GAIN))
    timings = {job["name"]: [*job["ours"].values()][-1] for job in result["jobs"]}
    outcome = Outcome(timings, folder, peer_folder if peers_present else None)
    result["conditions"] += plan.conditions(outcome)
    save(result | {"finished": True})
    shutil.rmtree(folder)


def time_peer(peer, threads, kept):
    if kept.exists():
        return json.loads(kept.read_text()) | {"reused": True}
    timing = run(peer.command, kept.parent, threads, threads if peer.blas else 1)
    kept.write_text(json.dumps(timing))
    return timing


def announced(row, name, timing):
    print(f"{row}: {name}: {timing['wall']:.2f} s, {timing['cpu']:.2f} s of CPU", file=sys.stderr)
    return timing
