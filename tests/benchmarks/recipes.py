"""Whole recipes, from audio to scores, with as many jobs as there are cores."""

import json
import subprocess
from functools import partial

from spkv.io.datadir import read_datadir
from tests.benchmarks.plan import ALL, Job, Peer, Plan, at_most
from tests.benchmarks.timing import CORES
from tests.support import ENVIRONMENT, ROOT, write_list

SMALL = ["--conf", ROOT / "conf/demo"]


def chain(name, data, *options, exp=None):
    return [ROOT / "recipes/custom/run.sh", f"--systems={name}", *options, data, exp or name]


def sized(inputs):
    """DATA and a chain's options."""
    if inputs.scale == 1:
        return inputs.subset(None), []
    return inputs.subset(inputs.scaled(800)), SMALL


def eer(scores, data):
    command = ["spkv", "eval-eer", "--json", scores, data / "trials"]
    printed = subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True).stdout
    return 100 * json.loads(printed)["eer"]


def describe(data):
    return f"{len(read_datadir(data / 'train').ids):,} training recordings"


def against_kaldi(inputs, speakers=None, components=512, rank=200):
    """At full size each side has its own settings; at any other, both have the same sizes."""
    ours, theirs = [], [f"--nj={CORES}"]
    if speakers or inputs.scale != 1:
        speakers = inputs.scaled(speakers or 800)
        components, rank = inputs.scaled(components, 20), inputs.scaled(rank)
        sizes = {"ubm-ivector": f"--num-gauss={components}", "ivector": f"--rank={rank}"}
        ours = ["--conf", folder := inputs.folder / f"conf-{components}-{rank}"]
        for name, size in sizes.items():
            usual = (ROOT / f"conf/{name}.conf").read_text().splitlines()
            kept = [line for line in usual if not line.startswith(size.split("=")[0] + "=")]
            write_list(folder / f"{name}.conf", [[line] for line in (*kept, size)])
        theirs += sizes.values()
    data = inputs.subset(speakers)
    kaldi = Peer("Kaldi's recipe", [ROOT / "recipes/librispeech/kaldi.sh", *theirs, data, "."], ALL)

    def conditions(outcome):
        limit = outcome.peer_folder and eer(outcome.peer_folder / "scores/kaldi.txt", data)
        found = eer(outcome.folder / "ivector/scores/ivector-plda.txt", data)
        return [at_most("EER in percent, against Kaldi's", found, limit)]

    job = Job("ivector chain", chain("ivector", data, *ours), ALL, (kaldi,), target=12)
    size = describe(data) + (f", {components} components, rank {rank}" if ours else "")
    return Plan(size, [job], conditions)


def whole_chain(inputs, name):
    data, options = sized(inputs)
    command = chain(name, data, *options)
    jobs = [Job(f"{name} chain", command, ALL), Job(f"{name} chain, up to date", command, ALL)]
    return Plan(describe(data), jobs)


def approximations(inputs, name):
    """A chain with its shortcuts and without them."""
    data, options = sized(inputs)
    ways = {"usual": options, "precise": [*options, "--precise"]}
    jobs = [
        Job(f"{name} chain, {way}", chain(name, data, *given, exp=way), ALL)
        for way, given in ways.items()
    ]

    def conditions(outcome):
        found = []
        for path in sorted(outcome.folder.glob("usual/scores/*.txt")):
            usual, precise = (
                eer(outcome.folder / way / "scores" / path.name, data) for way in ways
            )
            label = f"{path.stem}: points of EER between {usual:.2f} and a precise {precise:.2f}"
            found.append(at_most(label, abs(usual - precise), 0.2))
        return found

    return Plan(describe(data), jobs, conditions)


def demo(inputs):
    return Plan(
        "synthetic voices", [Job("demo recipe", [ROOT / "recipes/demo/run.sh", "exp"], ALL)]
    )


def warm_up(inputs):
    """Commands that between them compile every kernel, for which tiny data is enough."""
    data = inputs.voices("tiny-voices", 16, 2)
    return [
        ["spkv", "simulate-channel", "--copies=2", data / "train", "simulated"],
        *(chain(name, data, *SMALL) for name in ("gft", "fishervoice", "ivector")),
    ]


CHAINS = [script.stem for script in sorted(ROOT.glob("recipes/chains/*.sh"))]
ROWS = {
    "recipe/main": against_kaldi,
    "recipe/other": partial(against_kaldi, speakers=400),
    "recipe/small": partial(against_kaldi, speakers=50, components=64, rank=50),
    "chains/demo": demo,
    **{f"chains/{name}": partial(whole_chain, name=name) for name in CHAINS if name != "ivector"},
    **{f"approximations/{name}": partial(approximations, name=name) for name in CHAINS},
}
