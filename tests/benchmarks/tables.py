"""Results as Markdown."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

from spkv.base.simd import LANES
from tests.benchmarks.timing import CORES, product_seconds


def hardware():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    gflops = 2 * 2048**3 / product_seconds(2048, 2048, 2048) / 1e9
    packages = ", ".join(f"{p} {version(p)}" for p in ("spkv", "numpy", "numba", "scikit-learn"))
    blas = "/".join(sorted({found.get("architecture", "?") for found in threadpool_info()}))
    return (
        f"{model[1] if model else platform.machine()}, {CORES} cores of {gflops:.0f} GFLOP/s in "
        f"float32 with BLAS's kernels for {blas}, vectors of {LANES} floats, {gigabytes:.0f} GB; "
        f"Python {platform.python_version()}, {packages}"
    )


def markdown(results):
    rows = results["rows"]
    jobs = [(row, result["size"], job) for row, result in rows.items() for job in result["jobs"]]
    lines = [f"Hardware: {results['hardware']}.", "", f"Speech: {results['speech']}.", ""]
    if results["scale"] != 1:
        lines += [f"**Sizes are scaled by {results['scale']}; the targets are for full size.**", ""]
    lines += table(
        "Against peers",
        "Whole processes. The ratio is the peer's CPU time over ours, which for a heavy job is the "
        "median of several runs.",
        "job|size|threads|CPU s|wall s|MB|peer|its CPU s|its wall s|its MB|ratio|target|verdict",
        [line for _, size, job in jobs for line in comparisons(size, job)],
    )
    lines += table(
        "Conditions",
        "Accuracy, growth, memory and the use of cores. A gain compares the fastest runs.",
        "row|condition|measured|target|verdict",
        [judged(row, item) for row, result in rows.items() for item in result["conditions"]],
    )
    lines += table(
        "Every job",
        "MB is the peak of the largest process. The last column is CPU time over that of the "
        "job's bare matrix products.",
        "row|size|job|one thread: CPU s|wall s|all cores: CPU s|wall s|MB|× bare product",
        [own_figures(row, size, job, job is rows[row]["jobs"][0]) for row, size, job in jobs],
    )
    for row, result in rows.items():
        if not result.get("finished"):
            lines.append(f"- **{row} did not finish**: {result.get('error', 'interrupted')}")
    return "\n".join(lines)


def table(title, caption, heading, rows):
    names = heading.split("|")
    body = [f"| {' | '.join(row)} |" for row in (names, ["---"] * len(names), *rows)]
    return [f"## {title}", "", caption, "", *body, ""] if rows else []


def comparisons(size, job):
    fewest = min(job["ours"], key=int)
    for name, timings in job["peers"].items():
        for threads, theirs in (timings or {fewest: None}).items():
            ours, target = job["ours"][threads], job["target"] if threads == fewest else None
            ratio = theirs and theirs["cpu"] / ours["cpu"]
            yield [
                *(job["name"], size, threads, *figures(ours)),
                name + (" (timed in an earlier run)" if theirs and "reused" in theirs else ""),
                *figures(theirs),
                f"{ratio:.2f}×" if theirs else "",
                f"{target}×" if target else "",
                "no peer" if not theirs else verdict(ratio >= target) if target else "",
            ]


def judged(row, condition):
    name, value, relation, limit = (condition[k] for k in ("name", "value", "relation", "limit"))
    if limit is None:
        return [row, name, number(value), "", "no peer"]
    holds = value <= limit if relation == "≤" else value >= limit
    return [row, name, number(value), f"{relation} {number(limit)}", verdict(holds)]


def own_figures(row, size, job, is_first):
    one = job["ours"].get("1")
    every = next((timing for threads, timing in job["ours"].items() if threads != "1"), None)
    return [
        *((row, size) if is_first else ("", "")),
        *(job["name"], *figures(one)[:2], *figures(every)[:2]),
        f"{max(timing['peak_mb'] for timing in job['ours'].values()):,.0f}",
        f"{(one or every)['cpu'] / job['bare']:.1f}" if job["bare"] else "",
    ]


def figures(timing):
    if not timing:
        return ["", "", ""]
    return [f"{timing['cpu']:,.2f}", f"{timing['wall']:,.2f}", f"{timing['peak_mb']:,.0f}"]


def number(value):
    return f"{value:.5g}" if abs(value) >= 10 else f"{value:.3g}"


def verdict(holds):
    return "pass" if holds else "**miss**"
