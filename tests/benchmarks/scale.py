"""Rows about size: time and memory must stay in bounds."""

from functools import partial

import numpy as np
import soundfile

from spkv.io.datadir import DataDir, read_datadir, write_datadir
from tests.benchmarks import generated
from tests.benchmarks.inputs import RATE, quoted
from tests.benchmarks.plan import ALL, ONE, Peer, Plan, at_most, stage
from tests.support import write_list

FLAT_MEMORY = 1.25  # leaves room for ten times the ids
on_all = partial(stage, threads=ALL)


def peak(outcome, limit):
    name, timing = max(outcome.timings.items(), key=lambda item: item[1]["peak_mb"])
    return at_most(f"peak memory in MB, reached by {name}", timing["peak_mb"], limit)


def growth(outcome, name, figure, limit):
    once, tenfold = (outcome.timings[f"{name} (×{n})"][figure] for n in (1, 10))
    what = {"wall": "wall time", "peak_mb": "peak memory"}[figure]
    return at_most(f"{name}: growth of {what} with ten times the input", tenfold / once, limit)


def fishervoice_paper(inputs):
    size = inputs.scaled
    recordings, people, models, tests = size(11_204), size(893), size(650), size(1000)
    ubm, speakers = inputs.ubm(size(1024)), np.arange(recordings) % people
    # The evaluated speakers come after those of training.
    train = generated.statistics(inputs, ubm, "r", speakers)
    enrolled = generated.statistics(inputs, ubm, "m", people + np.arange(models))
    tested = generated.statistics(inputs, ubm, "t", people + np.arange(tests) % models)
    trials = generated.trials(inputs, models, tests, size(154))
    rows = list(zip(generated.names("r", recordings), speakers, strict=True))

    def listed(name, chosen):
        return inputs.made(f"paper-{name}", lambda path: write_list(path, chosen))

    utt2spk = listed("utt2spk", rows)
    projected = listed("fishervoice", [row for row in rows[: 8 * people] if row[1] < size(400)])
    z_cohort, t_cohort = listed("z", rows[-size(800) :]), listed("t", rows[: size(300)])

    def system(name, train, enrolled, tested):
        model, options = f"{name}.h5", ["--norm=z-then-t", f"--t-cohort={name}-t.h5"]
        options += ["--z-cohort", train, "--z-utts", z_cohort]
        cohort = ["--utts", t_cohort, model, train, f"{name}-t.h5"]
        scored = [model, f"{name}-models.h5", tested, trials, f"{name}.txt"]
        return [
            on_all("enroll", model, enrolled, f"{name}-models.h5", label=f"({name})"),
            on_all("enroll", *cohort, label=f"({name} cohort)"),
            on_all("score", *options, *scored, label=f"({name}, ZT-norm)"),
        ]

    ranks = [f"--voice-rank={size(300)}", f"--channel-rank={size(100, 4)}"]
    passes = ["--warm-up-iters=0", "--num-iters=15"]
    parts = {"train": train, "enroll": enrolled, "test": tested}
    jobs = [
        on_all("train-jfa", *ranks, *passes, ubm, train, utt2spk, "jfa.h5"),
        *system("jfa", train, enrolled, tested),
        *(
            on_all("extract-vectors", "jfa.h5", stats, f"{part}.h5", label=f"({part})")
            for part, stats in parts.items()
        ),
        on_all(
            *("train-fishervoice", "--jfa=jfa.h5", "--num-slices=16", "--utts", projected),
            *("train.h5", utt2spk, "fishervoice.h5"),
        ),
        *system("fishervoice", "train.h5", "enroll.h5", "test.h5"),
    ]

    def conditions(outcome):
        minutes = sum(timing["wall"] for timing in outcome.timings.values()) / 60
        return [at_most("minutes in all", minutes, 10), peak(outcome, 4000)]

    sizes = f"{recordings:,} generated recordings, {models * size(154):,} trials"
    return Plan(sizes, jobs, conditions)


def tenfold(inputs):
    """The GFT paper's front end and 512 components, which write 13 GB for 300 hours."""
    front_end = ["--config", inputs.front_end("gft"), "--skip-bad"]
    train = read_datadir(inputs.data / "train")
    train = train.subset(train.ids[: inputs.scaled(len(train.ids))])

    def listed(times, folder):
        repeated = {
            f"{n}-{name}": entry
            for n in range(times)
            for name, entry in (train.segments or train.wav).items()
        }
        write_datadir(folder, DataDir(train.wav, repeated) if train.segments else DataDir(repeated))

    def make_ubm(path):
        audio = inputs.audio(inputs.scaled(3600))
        feats = inputs.made_by("gft-feats.h5", "extract-feats", *front_end, audio)
        return ["spkv", "train-ubm", f"--num-gauss={inputs.scaled(512)}", feats, path]

    ubm, jobs = inputs.made("gft-ubm.h5", make_ubm), []
    inputs.use_audio(inputs.data / "train")
    for times in (1, 10):
        folder = inputs.made(f"train-x{times}", partial(listed, times))
        timed, feats = partial(on_all, label=f"(×{times})"), f"feats-{times}.h5"
        jobs += [
            timed("extract-feats", *front_end, folder, feats),
            timed("train-ubm", "--init", ubm, "--num-iters=1", feats, f"ubm-{times}.h5"),
            timed("compute-stats", ubm, feats, f"stats-{times}.h5"),
        ]

    def conditions(outcome):
        return [peak(outcome, 1000)] + [
            growth(outcome, name, figure, limit)
            for name in ("extract-feats", "train-ubm", "compute-stats")
            for figure, limit in (("wall", 11), ("peak_mb", FLAT_MEMORY))
        ]

    return Plan(f"{len(train.ids):,} recordings, once and ten times", jobs, conditions)


def long_recording(inputs):
    seconds = inputs.scaled(3 * 3600)

    def make(folder):
        pieces = read_datadir(inputs.audio(inputs.scaled(6 * 3600))).wav.values()
        samples = np.concatenate([soundfile.read(piece, dtype="int16")[0] for piece in pieces])
        write_list(folder / "wav.scp", [("long", folder / "long.wav")])
        soundfile.write(folder / "long.wav", samples[: seconds * RATE], RATE)
        write_list(folder / "trials", [("long", "long")])

    folder, ubm = inputs.made("long", make), inputs.ubm(inputs.scaled(1024))
    jobs = [
        on_all("extract-feats", "--config", inputs.front_end(), folder, "feats.h5"),
        on_all("compute-stats", ubm, "feats.h5", "stats.h5"),
        on_all("enroll", ubm, "feats.h5", "models.h5"),
        on_all("score", ubm, "models.h5", "feats.h5", folder / "trials", "scores.txt"),
    ]
    return Plan(f"one recording of {seconds / 3600:.2g} h", jobs, lambda done: [peak(done, 1000)])


def many_trials(inputs):
    train, utt2spk, _ = generated.training_vectors(inputs, inputs.scaled(1000))
    plda, jobs = inputs.made_by("plda.h5", "train-plda", train, utt2spk), []
    models = inputs.scaled(2000)
    for times in (1, 10):
        tests, label = times * inputs.scaled(500), f"(×{times})"
        enrolled, tested, trials = generated.vector_task(inputs, models, tests)
        enrolled = inputs.made_by("plda-models.h5", "enroll", plda, enrolled)
        scoring = ["score", plda, enrolled, tested, trials]
        scores = inputs.made_by(f"scores-{times}.txt", *scoring)
        kaldi = Peer(
            "awk's join and Kaldi compute-eer",
            "LC_ALL=C awk 'NR == FNR { label[$1, $2] = $3; next } { print $3, label[$1, $2] }' "
            f"{quoted(trials)} {quoted(scores)} | compute-eer -",
        )
        jobs += [
            on_all(*scoring, f"scores-{times}.txt", label=label),
            stage("eval-eer", scores, trials, label=label, threads=ONE, peers=(kaldi,), target=1),
        ]

    def conditions(outcome):
        proportion = [growth(outcome, name, "wall", 11) for name in ("score", "eval-eer")]
        return [*proportion, peak(outcome, 2000)]

    return Plan(f"{models * tests // 10:,} and {models * tests:,} trials", jobs, conditions)


ROWS = {
    "scale/paper": fishervoice_paper,
    "scale/tenfold": tenfold,
    "scale/long": long_recording,
    "scale/trials": many_trials,
}
