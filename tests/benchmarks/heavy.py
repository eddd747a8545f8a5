"""The heavy stages on one core and on all, at the sizes of real experiments, for which Kaldi would
need hours."""

from functools import partial

import numpy as np

from spkv.io.datadir import read_datadir
from tests.benchmarks import generated
from tests.benchmarks.inputs import DIMENSION
from tests.benchmarks.plan import ALL, Plan, stage
from tests.support import write_list

heavy, once = partial(stage, heavy=True), partial(stage, threads=ALL)


def corpus(inputs, speakers, components, rank):
    """From a corpus's audio to vectors, compensated features and GMM scores."""
    everyone = None if inputs.scale == 1 else inputs.scaled(800)
    data = inputs.subset(inputs.scaled(speakers) if speakers else everyone)
    few, task = inputs.subset(inputs.scaled(40)), inputs.subset(everyone)
    components, rank = inputs.scaled(components), inputs.scaled(rank)
    extract = ["extract-feats", "--config", inputs.front_end(), "--skip-bad"]
    root = inputs.ubm(components // 4)
    ubm = [f"--num-gauss={components}", "--frames-per-gauss=1000", "--num-iters=2"]
    subspace = [f"--rank={rank}", "--warm-up-iters=1", "--num-iters=1"]
    jobs = [
        heavy(*extract, data / "train", "feats.h5"),
        heavy("train-ubm", *ubm, "feats.h5", "ubm.h5"),
        heavy("compute-stats", "ubm.h5", "feats.h5", "stats.h5"),
        heavy("train-ivector", *subspace, "ubm.h5", "stats.h5", "extractor.h5"),
        heavy("extract-vectors", "extractor.h5", "stats.h5", "vectors.h5"),
        once(*extract, few / "train", "few.h5", label="(for channels)"),
        once("cluster-channels", "--utt2spk", few / "train/utt2spk", "few.h5", "channels"),
        once("adapt-cd-gmm", root, "few.h5", "channels", "cd.h5"),
        once("train-gft", root, "cd.h5", "few.h5", "channels", "gft.h5"),
        heavy("apply-feature-map", "--shard=1/3", "cd.h5", "feats.h5", "compensated.h5"),
        heavy("apply-gft", "--shard=1/3", "gft.h5", "feats.h5", "compensated.h5"),
        once(*extract, task / "enroll", "enroll.h5", label="(enrolment)"),
        once(*extract, task / "test", "test.h5", label="(tests)"),
        once("enroll", "--spk2utt", inputs.models(task), "ubm.h5", "enroll.h5", "models.h5"),
        heavy("score", "ubm.h5", "models.h5", "test.h5", task / "trials", "scores.h5"),
    ]
    recordings = len(read_datadir(data / "train").ids)
    return Plan(f"{recordings:,} recordings, {components:,} × {DIMENSION}, rank {rank}", jobs)


def simulation_and_jfa(inputs, hours, recordings, rank, passes=()):
    recordings, rank = inputs.scaled(recordings), inputs.scaled(rank)
    audio, ubm = inputs.audio(inputs.scaled(hours * 3600)), inputs.ubm(inputs.scaled(1024))
    speakers = np.arange(recordings) % max(recordings * 893 // 11_204, 2)
    stats = generated.statistics(inputs, ubm, "r", speakers)
    rows = list(zip(generated.names("r", recordings), speakers, strict=True))
    utt2spk = inputs.made(f"speakers-of-{recordings}", lambda path: write_list(path, rows))
    ranks = [f"--voice-rank={rank}", f"--channel-rank={rank // 3}"]
    jobs = [
        heavy("simulate-channel", audio, "simulated"),
        heavy("train-jfa", *ranks, *passes, ubm, stats, utt2spk, "jfa.h5"),
    ]
    return Plan(
        f"{hours * inputs.scale:g} h of audio; {recordings:,} recordings, rank {rank}", jobs
    )


ONE_PASS = ["--warm-up-iters=0", "--num-iters=1"]
ROWS = {
    "corpus/main": partial(corpus, speakers=None, components=1024, rank=400),
    "corpus/other": partial(corpus, speakers=400, components=2048, rank=400),
    "heavy/main": partial(
        simulation_and_jfa, hours=6, recordings=11_204, rank=300, passes=ONE_PASS
    ),
    "heavy/other": partial(simulation_and_jfa, hours=3, recordings=3000, rank=200),
    "heavy/short": partial(
        simulation_and_jfa, hours=0.5, recordings=3000, rank=200, passes=ONE_PASS
    ),
}
