"""Rows whose cost is by the recording: the subspace EM pass, i-vectors and PLDA.

Kaldi's programs read features and stored posteriors where ours read statistics. They are timed
without their diagnostics and their update of full covariances, since ours do neither. The EM pass
and the small rows also time them with their defaults, as Kaldi's recipes run them.
"""

from functools import partial

from tests.benchmarks import generated
from tests.benchmarks.frames import KALDI_THREADS, kaldi_posteriors
from tests.benchmarks.inputs import DIMENSION, quoted
from tests.benchmarks.plan import BOTH, ONE, Peer, Plan, stage


class Task:
    def __init__(self, inputs, components, rank, recordings):
        components, self.rank = inputs.scaled(components), inputs.scaled(rank)
        recordings, name = inputs.scaled(recordings), f"{components}-{self.rank}"
        self.size = f"{components:,} × {DIMENSION}, rank {self.rank}, {recordings:,} recordings"
        self.name = name
        self.ubm, feats = inputs.ubm(components), inputs.features(recordings=recordings)
        part = f"{components}-{recordings}"
        self.stats = inputs.made_by(f"stats-{part}.h5", "compute-stats", self.ubm, feats)
        posteriors = inputs.made_by_kaldi(
            f"post-{part}.ark", partial(kaldi_posteriors, inputs, self.ubm, feats)
        )
        model = inputs.made_by_kaldi(
            f"extractor-{name}.ie",
            lambda path: (
                f"gmm-global-to-fgmm {quoted(inputs.for_kaldi(self.ubm, 'gmm'))} - | "
                f"ivector-extractor-init --use-weights=false --ivector-dim={self.rank} - "
                + quoted(path)
            ),
        )
        self.kaldi_model = quoted(model)
        self.kaldi_data = f"ark:{quoted(inputs.for_kaldi(feats))} ark,s,cs:{quoted(posteriors)}"
        # Each recording's precision from its counts, and its linear term.
        self.products = (
            (recordings, components, self.rank * (self.rank + 1) // 2),
            (recordings, components * DIMENSION, self.rank),
        )

    def training(self, warm_ups=0):
        options = [f"--rank={self.rank}", f"--warm-up-iters={warm_ups}", "--num-iters=1"]
        return ["train-ivector", *options, self.ubm, self.stats]


def kaldi_peers(name, command, sparing, heavy, with_defaults):
    """`command` has a place for the options that spare Kaldi work."""
    spared = Peer(name, command.replace("OPTIONS", sparing, 1), ONE if heavy else BOTH)
    as_it_comes = Peer(f"{name}, with defaults", command.replace("OPTIONS", "", 1))
    return (spared, as_it_comes) if with_defaults else (spared,)


def subspace_pass(inputs, heavy=False, **sizes):
    task = Task(inputs, **sizes)
    peers = kaldi_peers(
        "Kaldi ivector-extractor-acc-stats, -est",
        f"ivector-extractor-acc-stats {KALDI_THREADS} OPTIONS {task.kaldi_model} "
        f"{task.kaldi_data} sums; "
        f"ivector-extractor-est {KALDI_THREADS} {task.kaldi_model} sums extractor; rm sums",
        "--compute-auxf=false --update-variances=false",
        heavy,
        with_defaults=True,
    )
    job = stage(
        *task.training(),
        "extractor.h5",
        label="(one pass)",
        peers=peers,
        target=15,
        products=2 * task.products,  # the sums cost the same again
        heavy=heavy,
    )
    return Plan(task.size, [job])


def extract_vectors(inputs, heavy=False, **sizes):
    """Kaldi's extractor is untrained, which does not change its cost. Ours is trained, since that
    decides which recordings it solves again in floats."""
    task = Task(inputs, **sizes)
    extractor = inputs.made_by(f"trained-{task.name}.h5", *task.training(warm_ups=2))
    peers = kaldi_peers(
        "Kaldi ivector-extract",
        f"ivector-extract {KALDI_THREADS} OPTIONS {task.kaldi_model} {task.kaldi_data} "
        "ark:vectors.ark",
        "--compute-objf-change=false",
        heavy,
        with_defaults=not heavy,
    )
    arguments = [extractor, task.stats, "vectors.h5"]
    options = {"peers": peers, "target": 15, "products": task.products, "heavy": heavy}
    return Plan(task.size, [stage("extract-vectors", *arguments, **options)])


def plda(inputs, speakers, models, tests):
    # Kaldi wants more training vectors than dimensions.
    speakers, models, tests = inputs.scaled(speakers, 60), *map(inputs.scaled, (models, tests))
    train, utt2spk, spk2utt = generated.training_vectors(inputs, speakers)
    enrolled, tested, trials = generated.vector_task(inputs, models, tests)
    pairs = inputs.made(
        f"{trials.name}-pairs", lambda path: f"cut -d' ' -f1,2 {quoted(trials)} >{quoted(path)}"
    )
    arks = [f"ark:{inputs.for_kaldi(path)}" for path in (train, enrolled, tested)]
    training = ["ivector-compute-plda", f"ark:{spk2utt}", arks[0], "plda"]
    scoring = ["ivector-plda-scoring", "plda", *arks[1:], pairs, "scores"]
    jobs = [
        stage(
            *("train-plda", train, utt2spk, "plda.h5"),
            threads=ONE,
            peers=(Peer("Kaldi ivector-compute-plda", training),),
        ),
        stage("enroll", "plda.h5", enrolled, "models.h5", label="(PLDA)", threads=ONE),
        stage(
            *("score", "plda.h5", "models.h5", tested, pairs, "scores.txt"),
            label="(PLDA)",
            peers=(Peer("Kaldi ivector-plda-scoring", scoring),),
        ),
    ]
    return Plan(f"{speakers:,} training speakers, {models * tests:,} trials", jobs)


# Real jobs have thousands of recordings; these are as many as Kaldi does in a minute or two.
MAIN = {"components": 1024, "rank": 400, "heavy": True}
OTHER = {"components": 512, "rank": 300, "heavy": True}
SMALL = {"components": 512, "rank": 100, "recordings": 400}
ROWS = {
    "subspace-pass/main": partial(subspace_pass, **MAIN, recordings=1000),
    "subspace-pass/other": partial(subspace_pass, **OTHER, recordings=2000),
    "subspace-pass/small": partial(subspace_pass, **SMALL),
    "extract-vectors/main": partial(extract_vectors, **MAIN, recordings=2000),
    "extract-vectors/other": partial(extract_vectors, **OTHER, recordings=4000),
    "extract-vectors/small": partial(extract_vectors, **SMALL),
    "plda/main": partial(plda, speakers=1000, models=200, tests=500),
    "plda/other": partial(plda, speakers=100, models=50, tests=100),
}
