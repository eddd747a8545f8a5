"""Vectors, statistics and trials drawn from planted models, for sizes that no corpus here has."""

import numpy as np

from spkv.gmm.model import Statistics
from spkv.io.archive_writer import write_archive
from spkv.io.ubm import load_ubm
from tests.support import LINEAGE, save_archive, write_list

VECTOR_SIZE = 200
PLANTED_RANK = 32
CALL_FRAMES = 12_000


def names(prefix, count):
    return [f"{prefix}{number:06}" for number in range(count)]


def voices(speakers, size):
    """Speaker n has the same voice in every set."""
    return np.random.default_rng(0).standard_normal((max(speakers) + 1, size), np.float32)[speakers]


def vectors(inputs, prefix, speakers):
    def make(path):
        noise = np.random.default_rng(ord(prefix)).normal(0, 2, (len(speakers), VECTOR_SIZE))
        values = voices(speakers, VECTOR_SIZE) + noise
        save_archive(path, "vectors", names(prefix, len(speakers)), values)

    return inputs.made(f"vectors-{prefix}-{len(speakers)}-{max(speakers)}.h5", make)


def training_vectors(inputs, count, each=8):
    """Vectors, utt2spk and spk2utt."""
    speakers = np.arange(count * each) // each
    ids = np.reshape(names("r", len(speakers)), (count, each))
    utt2spk = zip(ids.flat, speakers, strict=True)
    spk2utt = ((speaker, *own) for speaker, own in enumerate(ids))
    return (
        vectors(inputs, "r", speakers),
        inputs.made(f"utt2spk-{count}", lambda path: write_list(path, utt2spk)),
        inputs.made(f"spk2utt-{count}", lambda path: write_list(path, spk2utt)),
    )


def vector_task(inputs, models, tests):
    """Enrolment vectors, test vectors and every trial between them."""
    return (
        vectors(inputs, "m", np.arange(models)),
        vectors(inputs, "t", np.arange(tests) % models),
        trials(inputs, models, tests, tests),
    )


def trials(inputs, models, tests, each):
    """Each model meets `each` evenly spread tests. Test t has the voice of model t % `models`."""

    def make(path):
        test_names = names("t", tests)
        with path.open("w") as file:
            for m, model in enumerate(names("m", models)):
                file.writelines(
                    f"{model} {test_names[t]} {'target' if t % models == m else 'nontarget'}\n"
                    for t in ((m + np.arange(each) * (tests // each)) % tests).tolist()
                )

    return inputs.made(f"trials-{models}-{tests}-{each}", make)


def statistics(inputs, ubm, prefix, speakers):
    """Of whole calls, whose means are moved by a voice, a channel and the noise of sampling."""

    def make(path):
        background, rng = load_ubm(ubm), np.random.default_rng(ord(prefix))
        gmm, ids = background.gmm, names(prefix, len(speakers))
        means, deviations = np.float32(gmm.means), np.float32(np.sqrt(gmm.variances))
        loadings = np.random.default_rng(1).normal(0, 0.03, (2 * PLANTED_RANK, means.size))
        loadings = np.float32(loadings)
        channels = rng.standard_normal((len(ids), PLANTED_RANK), np.float32)
        factors = np.hstack([voices(speakers, PLANTED_RANK), channels])
        key = background.stats_key(background.header.key)
        with write_archive(path, "statistics", key, LINEAGE) as writer:
            for start in range(0, len(ids), 64):
                shifts = (factors[start : start + 64] @ loadings).reshape(-1, *means.shape)
                counts = np.float32(CALL_FRAMES * gmm.weights * rng.gamma(2, 0.5, shifts.shape[:2]))
                n = counts[..., None]
                noise = (rng.random(shifts.shape, np.float32) - 0.5) * np.sqrt(12 * n)
                first = n * means + deviations * (n * shifts + noise)
                writer.add(ids[start : start + 64], Statistics(counts, first))

    return inputs.made(f"generated-{ubm.stem}-{prefix}-{len(speakers)}.h5", make)
