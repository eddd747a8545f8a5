"""Rows whose cost is by the frame: features, EM, the UBM and statistics."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from spkv.io.archive import FeatureArchive
from spkv.io.front_end import read_front_end
from spkv.io.ubm import load_ubm
from tests.benchmarks.inputs import DIMENSION, quoted
from tests.benchmarks.plan import BOTH, ONE, Peer, Plan, at_least, at_most, stage
from tests.benchmarks.timing import run
from tests.support import ROOT

FRONT_END = ROOT / "conf/mfcc-fishervoice.conf"
KALDI_THREADS = "--num-threads=$OMP_NUM_THREADS"
SHARED_OPTIONS = (
    "sample_frequency",
    "frame_length",
    "frame_shift",
    "window_type",
    "low_freq",
    "high_freq",
    "num_mel_bins",
    "num_ceps",
)


def features(inputs, hours, heavy=False):
    seconds = inputs.scaled(hours * 3600)
    audio, options = inputs.audio(seconds), read_front_end(FRONT_END)
    same = " ".join(f"--{n.replace('_', '-')}={getattr(options, n)}" for n in SHARED_OPTIONS)
    # Kaldi is spared the dither, the detector and the warping that ours does.
    kaldi = Peer(
        "Kaldi: MFCC, deltas, sliding CMN",
        f"compute-mfcc-feats {same} --dither=0 scp:{quoted(audio / 'wav.scp')} ark:- | "
        "add-deltas ark:- ark:- | "
        "apply-cmvn-sliding --center=true --cmn-window=300 ark:- ark:feats.ark",
    )
    arguments = ["--config", FRONT_END, "--skip-bad", audio, "feats.h5"]
    job = stage("extract-feats", *arguments, peers=(kaldi,), target=2, heavy=heavy)
    return Plan(f"{seconds / 3600:.2g} h of audio", [job])


def em_pass(inputs, components, frames, heavy=False):
    components, frames = inputs.scaled(components), inputs.scaled(frames)
    ubm, feats = inputs.ubm(components), inputs.features(frames)
    reference = inputs.made(
        f"dense-{components}-{frames}.npy", lambda path: np.save(path, dense_pass(ubm, feats)[0])
    )
    script = [sys.executable, Path(__file__).with_name("sklearn_pass.py"), ubm, feats]
    peers = [Peer("scikit-learn, float32", script, ONE if heavy else BOTH, sys.executable, True)]
    if not heavy:
        gmm, ark = quoted(inputs.for_kaldi(ubm, "gmm")), quoted(inputs.for_kaldi(feats))
        command = f"gmm-global-acc-stats {gmm} ark:{ark} - | gmm-global-est {gmm} - ubm"
        peers.append(Peer("Kaldi gmm-global-acc-stats, -est", command))

    def conditions(outcome):
        """The statistics are recovered from the model that the timed process wrote."""
        gmm, dense = load_ubm(outcome.folder / "ubm.h5").gmm, np.load(reference)
        counts = frames * gmm.weights[:, None]
        found = counts, counts * gmm.means, counts * (gmm.variances + gmm.means**2)
        expected = np.split(dense, [1, 1 + DIMENSION], axis=1)
        error = max(
            np.linalg.norm(ours - exact) / np.linalg.norm(exact)
            for ours, exact in zip(found, expected, strict=True)
        )
        return [at_most("relative error of the statistics, against dense float64", error, 1e-3)]

    job = stage(
        *("train-ubm", "--init", ubm, "--num-iters=1", feats, "ubm.h5"),
        label="(one pass)",
        peers=tuple(peers),
        target=7,
        products=((frames, 2 * DIMENSION + 1, components),),
        heavy=heavy,
    )
    return Plan(frame_size(components, frames), [job], conditions)


def train_ubm(inputs, components, frames, heavy=False):
    # Kaldi never splits if it has fewer than ten components to add.
    components, frames = inputs.scaled(components, 20), inputs.scaled(frames, 5000)
    feats, held_out = inputs.features(frames), inputs.features(inputs.scaled(1e5), part="test")
    kaldi = Peer(
        "Kaldi gmm-global-init-from-feats",
        f"gmm-global-init-from-feats {KALDI_THREADS} --num-iters=20 --num-frames={frames} "
        f"--num-gauss={components} --num-gauss-init={components // 2} "
        f"ark:{quoted(inputs.for_kaldi(feats))} ubm",
        ONE if heavy else BOTH,
    )

    def conditions(outcome):
        theirs = None
        if outcome.peer_folder:
            run(["spkv", "copy", f"gmm:{outcome.peer_folder}/ubm", "kaldi.h5"], outcome.folder)
            theirs = dense_pass(outcome.folder / "kaldi.h5", held_out)[1]
        ours = dense_pass(outcome.folder / "ubm.h5", held_out)[1]
        return [at_least("held-out log-likelihood per frame, against Kaldi's", ours, theirs)]

    arguments = [f"--num-gauss={components}", feats, "ubm.h5"]
    job = stage("train-ubm", *arguments, peers=(kaldi,), target=15, heavy=heavy)
    return Plan(frame_size(components, frames), [job], conditions)


def compute_stats(inputs, components, frames, heavy=False):
    components, frames = inputs.scaled(components), inputs.scaled(frames)
    ubm, feats = inputs.ubm(components), inputs.features(frames)
    command = kaldi_posteriors(inputs, ubm, feats, "post.ark")
    job = stage(
        *("compute-stats", ubm, feats, "stats.h5"),
        peers=(Peer("Kaldi gmm-global-get-post", command),),
        target=2,
        products=((frames, 2 * DIMENSION + 1, components),),
        heavy=heavy,
    )
    return Plan(frame_size(components, frames), [job])


def kaldi_posteriors(inputs, ubm, feats, out):
    gmm, ark = inputs.for_kaldi(ubm, "gmm"), inputs.for_kaldi(feats)
    return ["gmm-global-get-post", "--n=20", "--min-post=0.025", gmm, f"ark:{ark}", f"ark:{out}"]


def frame_size(components, frames):
    return f"{components:,} × {DIMENSION}, {frames:,} frames"


def dense_pass(ubm, feats):
    """With no pruning, in float64: Σ γ [1, x, x²], and the log-likelihood per frame."""
    gmm = load_ubm(ubm).gmm
    means, variances = gmm.means.astype(float), gmm.variances.astype(float)
    constants = (
        np.log(gmm.weights) - (np.log(2 * np.pi * variances) + means**2 / variances).sum(1) / 2
    )
    coefficients = np.column_stack([constants, means / variances, -0.5 / variances])
    sums, log_likelihood = np.zeros_like(coefficients), 0.0
    for frames in FeatureArchive(feats).read():
        x = frames.astype(float)
        design = np.column_stack([np.ones(len(x)), x, x**2])
        joint = design @ coefficients.T
        best = joint.max(axis=1, keepdims=True)
        np.exp(np.subtract(joint, best, out=joint), out=joint)
        totals = joint.sum(axis=1, keepdims=True)
        sums += joint.T @ (design / totals)
        log_likelihood += (best + np.log(totals)).sum()
    return sums, log_likelihood / sums[:, 0].sum()


ROWS = {
    "features/main": partial(features, hours=6, heavy=True),
    "features/other": partial(features, hours=24, heavy=True),
    "features/small": partial(features, hours=1),
    "em-pass/main": partial(em_pass, components=1024, frames=1e6, heavy=True),
    "em-pass/other": partial(em_pass, components=512, frames=1.5e6, heavy=True),
    "em-pass/small": partial(em_pass, components=256, frames=2e5),
    "train-ubm/main": partial(train_ubm, components=512, frames=5e5, heavy=True),
    "train-ubm/other": partial(train_ubm, components=256, frames=1e6, heavy=True),
    "train-ubm/short": partial(train_ubm, components=256, frames=2e5, heavy=True),
    "train-ubm/small": partial(train_ubm, components=128, frames=6e4),
    "compute-stats/main": partial(compute_stats, components=1024, frames=5e6, heavy=True),
    "compute-stats/other": partial(compute_stats, components=512, frames=5e6, heavy=True),
    "compute-stats/small": partial(compute_stats, components=512, frames=1e6),
}
