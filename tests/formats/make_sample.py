"""Write one small file of every kind: `python -m tests.formats.make_sample`.

Run it once for each new format version, and keep the samples of the earlier ones.
"""

import tarfile
import tempfile
from pathlib import Path

import numpy as np

from spkv.io.header import FORMAT_VERSION
from tests.support import Runner, random_gmm, sample_frames, save_archive, write_list

TRAINING = """\
train-ubm --num-gauss=3 raw.h5 ubm.h5
adapt-cd-gmm ubm.h5 raw.h5 utt2channel channels.h5
train-gft ubm.h5 channels.h5 raw.h5 utt2channel gft.h5
apply-gft gft.h5 raw.h5 transformed.h5
compute-stats --shard=1/2 ubm.h5 raw.h5 stats-1.h5
compute-stats --shard=2/2 ubm.h5 raw.h5 stats-2.h5
merge stats-1.h5 stats-2.h5 stats.h5
train-jfa --voice-rank=2 --channel-rank=1 --residual ubm.h5 stats.h5 utt2spk jfa.h5
train-fishervoice --jfa=jfa.h5 --num-slices=2 stats.h5 utt2spk fishervoice.h5
train-svm jfa.h5 stats.h5 svm.h5
train-ivector --rank=3 ubm.h5 stats.h5 extractor.h5
extract-vectors extractor.h5 stats.h5 vectors.h5
train-plda vectors.h5 utt2spk plda.h5"""
ARCHIVE_OF = {
    "gft": "transformed",
    "jfa": "stats",
    "fishervoice": "stats",
    "svm": "stats",
    "plda": "vectors",
}


def scoring(system, out):
    return "score", f"{system}.h5", f"{system}-models.h5", f"{ARCHIVE_OF[system]}.h5", "trials", out


def make(folder):
    rng, spkv = np.random.default_rng(0), Runner(folder)
    gmm, ids = random_gmm(rng, 3, 2), [f"r{n}" for n in range(18)]
    frames = [sample_frames(rng, gmm, 30) + n // 3 / 2 for n in range(18)]
    save_archive(folder / "raw.h5", "features", ids, frames, skipped=["mute"])
    write_list(folder / "utt2spk", [(name, n // 3) for n, name in enumerate(ids)])
    write_list(folder / "utt2channel", [(name, n % 2) for n, name in enumerate(ids)])
    pairs = [(m, t) for m in range(0, 18, 3) for t in range(1, 18, 3)]
    rows = [(ids[m], ids[t], "tgt" if t == m + 1 else "imp") for m, t in pairs]
    write_list(folder / "trials", rows)
    for command in TRAINING.splitlines():
        spkv(*command.split())
    for system, archive in ARCHIVE_OF.items():
        spkv("enroll", f"{system}.h5", f"{archive}.h5", f"{system}-models.h5")
        spkv(*scoring(system, f"{system}-scores.h5"))
    spkv("train-fusion", "trials", "plda-scores.h5", "fusion.h5")
    spkv("apply-fusion", "fusion.h5", "plda-scores.h5", "calibrated.txt")


if __name__ == "__main__":
    sample = Path(__file__).with_name(f"version-{FORMAT_VERSION}.tar.xz")
    with tempfile.TemporaryDirectory() as folder, tarfile.open(sample, "x:xz") as archive:
        make(Path(folder))
        archive.add(folder, ".")
