"""Stages that have no peer, and the cost of starting one."""

import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import soundfile

from spkv.io.datadir import read_datadir
from tests.benchmarks.inputs import PARTS, RATE
from tests.benchmarks.plan import ALL, BOTH, ONE, Job, Plan, at_most, stage
from tests.nist import releases
from tests.support import write_list

QUICK_ROUNDS = 5


def start_up(inputs):
    audio, feats, ubm = inputs.audio(1), inputs.features(frames=200), inputs.ubm(8)
    jobs = [
        stage("--help", threads=ALL),
        stage("extract-feats", "--config", inputs.front_end(), audio, "feats.h5", threads=ALL),
        stage("compute-stats", ubm, feats, "stats.h5", threads=ALL),
        stage("info", feats, threads=ALL),
    ]
    return Plan("one short recording", jobs, quick, QUICK_ROUNDS)


def quick(outcome):
    return [
        at_most(f"seconds for {name}", timing["wall"], 0.15 if name == "--help" else 1)
        for name, timing in outcome.timings.items()
    ]


def tiny(row, inputs, **sizes):
    """Another row's stages, held to the limit for a tiny input."""
    return replace(row(inputs, **sizes, threads=ALL), conditions=quick, rounds=QUICK_ROUNDS)


def systems(inputs, speakers, components, rank, threads):
    """Each system's own stages, from features to the report."""
    data, components = inputs.subset(inputs.scaled(speakers)), inputs.scaled(components)
    ubm, rank = inputs.ubm(components), inputs.scaled(rank)
    trials, utt2spk = data / "trials", data / "train/utt2spk"
    feats, stats = {}, {}
    for part in PARTS:
        name, options = f"{data.name}-{part}", ["--config", inputs.front_end(), "--skip-bad"]
        feats[part] = inputs.made_by(f"{name}.h5", "extract-feats", *options, data / part)
        stats[part] = inputs.made_by(f"{name}-{components}.h5", "compute-stats", ubm, feats[part])
    train, models = feats["train"], inputs.models(data)
    timed, once = partial(stage, threads=threads), partial(stage, threads=ONE)

    def verified(name, system, enrolled, tested):
        label, out = f"({name})", f"scores/{name}.txt"
        return [
            once("enroll", "--spk2utt", models, system, enrolled, f"{name}-models.h5", label=label),
            timed("score", system, f"{name}-models.h5", tested, trials, out, label=label),
        ]

    ranks = [f"--voice-rank={rank}", f"--channel-rank={rank // 2}"]
    cohorts = ["--z-cohort", stats["train"], "--t-cohort=cohort.h5"]
    linear = ["jfa.h5", "jfa-models.h5", stats["test"], trials]
    scores = ["scores/gmm.txt", "scores/jfa.txt"]
    jobs = [
        timed("cluster-channels", "--utt2spk", utt2spk, train, "channels"),
        timed("adapt-cd-gmm", ubm, train, "channels", "cd.h5"),
        timed("apply-feature-map", "cd.h5", train, "mapped.h5"),
        timed("train-gft", ubm, "cd.h5", train, "channels", "gft.h5", heavy=True),
        timed("apply-gft", "gft.h5", train, "transformed.h5"),
        *verified("gmm", ubm, feats["enroll"], feats["test"]),
        timed("report", data, ".", label="(one system)"),
        timed("plot-det", scores[0], trials, "det.pdf"),
        timed("train-jfa", *ranks, ubm, stats["train"], utt2spk, "jfa.h5"),
        *verified("jfa", "jfa.h5", stats["enroll"], feats["test"]),
        once("enroll", "jfa.h5", stats["train"], "cohort.h5", label="(jfa cohort)"),
        once("score", *linear, "raw.txt", label="(jfa, linear)"),
        once("score", "--norm=adaptive-s", *cohorts, *linear, "s.txt", label="(the same, AS-norm)"),
        timed("train-fishervoice", "--jfa=jfa.h5", stats["train"], utt2spk, "fishervoice.h5"),
        *verified("fishervoice", "fishervoice.h5", stats["enroll"], stats["test"]),
        once("train-svm", "jfa.h5", stats["train"], "svm.h5"),
        *verified("svm", "svm.h5", stats["enroll"], stats["test"]),
        once("train-fusion", trials, *scores, "fusion.h5"),
        once("apply-fusion", "fusion.h5", *scores, "fused.txt"),
        once("eval-eer", "--data", data, scores[0], trials, label="(bootstrap)"),
        timed("report", data, ".", label="(four systems)"),
    ]
    recordings = len(read_datadir(data / "train").ids)
    return Plan(f"{recordings:,} training recordings, {components} × 51, rank {rank}", jobs)


def preparation(inputs, minutes, people, threads):
    """The NIST releases are made up, and their audio files empty: importers only find them."""
    audio, people = inputs.audio(inputs.scaled(60 * minutes, 400)), inputs.scaled(people, 4)

    def release(folder):
        shutil.rmtree(folder, ignore_errors=True)
        releases.lay_out_sre05(folder, releases.Studio(), releases.people(1000, people // 2))

    def corpus(folder):
        """The recordings, dealt out to eight readers of two chapters each."""
        parts = {str(n): "dev-clean" if n < 4 else "test-clean" for n in range(8)}
        readers = [(n, "|", "MF"[int(n) % 2], "|", part, "| 1 | -") for n, part in parts.items()]
        write_list(folder / "SPEAKERS.TXT", readers)
        for n, path in enumerate(read_datadir(audio).wav.values()):
            reader, chapter = str(n % 8), str(n // 8 % 2)
            copy = folder / parts[reader] / reader / chapter / f"{reader}-{chapter}-{n:04}.flac"
            copy.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(copy, soundfile.read(path)[0], RATE)

    nist, libri = (
        inputs.made(f"sre05-{people}", release),
        inputs.made(f"libri-{audio.name}", corpus),
    )
    cuts = ["--evaluate=test-clean", "--enroll-seconds=4", "--test-seconds=2", "--train-seconds=4"]
    jobs = [
        stage("simulate-channel", audio, "simulated", threads=threads),
        stage("import-librispeech", *cuts, libri, "libri", threads=threads),
        stage("import-sre05", "--task=task", nist, "sre05", threads=ONE),
        stage("make-data", libri / "dev-clean", "folders", threads=ONE),
        stage("validate-data", audio, threads=ONE),
    ]
    return Plan(f"{audio.name.split('-')[-1][:-1]} s of audio, {people} NIST speakers", jobs)


def api(inputs, minutes, components):
    seconds, components = inputs.scaled(60 * minutes), inputs.scaled(components)
    script = [sys.executable, Path(__file__).with_name("api_calls.py"), inputs.front_end()]
    script += [inputs.ubm(components), inputs.audio(seconds)]
    jobs = [
        Job("Python API, audio to GMM scores, one call", [*script, 10**6]),
        Job("the same, a call for each recording", [*script, 1], ONE),
    ]
    return Plan(f"{seconds:,} s of audio, {components:,} × 51", jobs)


ROWS = {
    "start-up/main": start_up,
    "start-up/systems": partial(tiny, systems, speakers=8, components=8, rank=8),
    "start-up/preparation": partial(tiny, preparation, minutes=7, people=20),
    "systems/main": partial(systems, speakers=40, components=512, rank=50, threads=BOTH),
    "systems/other": partial(systems, speakers=100, components=256, rank=100, threads=BOTH),
    "preparation/main": partial(preparation, minutes=30, people=300, threads=BOTH),
    "api/main": partial(api, minutes=30, components=512),
    "api/other": partial(api, minutes=1, components=64),
}
