from dataclasses import replace

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

from spkv.gmm.kernel import Kernel
from spkv.gmm.model import Gmm
from spkv.io.archive import StatsArchive, VectorArchive
from spkv.io.models import load_model, save_model
from spkv.io.ubm import load_ubm
from spkv.subspace import rounded
from spkv.subspace.ivector import IvectorExtractor
from spkv.subspace.jfa import Jfa
from tests.subspace.planted import covariance_error, draw_stats, draw_vectors, random_jfa
from tests.support import LINEAGE, Runner, random_gmm, sample_frames, save_archive, write_list

SPEAKERS, SESSIONS = 30, 4
IDS = [f"s{s}-{n}" for s in range(SPEAKERS) for n in range(SESSIONS)]
RANKS = ("--voice-rank", 6, "--channel-rank", 3)


def speaker(name):
    return name.split("-")[0]


def save_stats(path, ubm_path, recordings):
    ubm = load_ubm(ubm_path)
    stats = Kernel(ubm.gmm).statistics(recordings)
    save_archive(path, "statistics", IDS, stats, ubm.stats_key("test"), skipped=["silent"])


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A folder with features, statistics, lists, a JFA, and one with D; and stages run in it."""
    folder, rng = tmp_path_factory.mktemp("subspace"), np.random.default_rng(0)
    truth, recordings = random_jfa(rng, 8, 6, voices=6), []
    ubm = truth.ubm
    for y in rng.normal(size=(SPEAKERS, 6)):
        for x in rng.normal(size=(SESSIONS, 3)):
            means = ubm.means + np.sqrt(ubm.variances) * (truth.voices @ y + truth.channels @ x)
            recordings.append(sample_frames(rng, Gmm(ubm.weights, means, ubm.variances), 300))
    save_archive(folder / "feats.h5", "features", IDS, recordings)
    for prefix, gmm in (("", ubm), ("other-", random_gmm(rng, 8, 6))):
        save_model(folder / f"{prefix}ubm.h5", gmm, "test", LINEAGE)
        save_stats(folder / f"{prefix}stats.h5", folder / f"{prefix}ubm.h5", recordings)
    write_list(folder / "utt2spk", [(name, speaker(name)) for name in reversed(IDS)])
    write_list(folder / "each-alone", [(name, name) for name in IDS])
    write_list(folder / "models", [(f"s{s}", *IDS[4 * s : 4 * s + 1 + s % 3]) for s in range(30)])
    write_list(folder / "trials", [(f"s{s}", test) for s in range(30) for test in IDS[3::4]])
    spkv = Runner(folder)
    spkv("train-jfa", *RANKS, "ubm.h5", "stats.h5", "utt2spk", "jfa.h5")
    with_d = ("--residual", "--residual-iters", 2)
    spkv("train-jfa", *RANKS, *with_d, "ubm.h5", "stats.h5", "utt2spk", "jfa-d.h5")
    spkv("train-ivector", "--rank", 9, "ubm.h5", "stats.h5", "extractor.h5")
    spkv("extract-vectors", "extractor.h5", "stats.h5", "ivectors.h5")
    return spkv


def verify(spkv, system, enrolment, tests):
    """The (model, test) scores, which must put most tests' own speaker first."""
    spkv("enroll", "--spk2utt", "models", system, enrolment, "models.h5")
    lines = spkv("score", system, "models.h5", tests, "trials", "-").stdout.splitlines()
    scores = np.array([float(line.split()[2]) for line in lines]).reshape(SPEAKERS, SPEAKERS)
    assert (scores.argmax(axis=0) == np.arange(SPEAKERS)).mean() > 0.75
    return scores


def test_jfa_models_from_features_or_statistics_score_either(lab):
    on_frames = verify(lab, "jfa-d.h5", "stats.h5", "feats.h5")
    assert_allclose(verify(lab, "jfa-d.h5", "feats.h5", "feats.h5"), on_frames, atol=1e-4)
    lab("score", "jfa-d.h5", "models.h5", "stats.h5", "trials", "linear.txt")
    linear = np.loadtxt(lab.folder / "linear.txt", usecols=2).reshape(on_frames.shape)
    assert np.diag(linear).mean() > linear.mean() + linear.std()


@pytest.mark.parametrize("jfa", ["jfa.h5", "jfa-d.h5"])
def test_fishervoice_reads_statistics_or_factors_and_its_vectors_give_its_scores(lab, jfa):
    lab("extract-vectors", jfa, "stats.h5", "factors.h5")
    options = ("--jfa", jfa, "--num-slices", 3, "--pca-dim", 6)
    log = lab("train-fishervoice", *options, "stats.h5", "utt2spk", "fisher.h5").stderr
    assert "--within-dim reduced from 298 to 6" in log
    scores = verify(lab, "fisher.h5", "stats.h5", "factors.h5")
    lab("extract-vectors", "fisher.h5", "factors.h5", "references.h5")
    assert_allclose(verify(lab, "cosine", "references.h5", "references.h5"), scores, atol=1e-4)


def test_svms_tell_speakers_apart(lab):
    write_list(lab.folder / "impostors", [[name] for name in IDS[::4]])  # none is a test
    lab("train-svm", "--kernel=cosine", "--utts=impostors", "jfa.h5", "stats.h5", "svm.h5")
    verify(lab, "svm.h5", "stats.h5", "stats.h5")
    assert "another UBM" in lab.fails("enroll", "svm.h5", "other-stats.h5", "no.h5")


@pytest.mark.parametrize(
    "training", [("train-plda", "--projection", "nda"), ("train-fishervoice",)]
)
def test_back_ends_on_ivectors_tell_speakers_apart_and_refuse_other_vectors(lab, training):
    system = f"{training[0]}.h5"
    lab(*training, "ivectors.h5", "utt2spk", system)
    verify(lab, system, "ivectors.h5", "ivectors.h5")
    save_archive(lab.folder / "foreign.h5", "vectors", IDS, np.ones((len(IDS), 9)))
    message = lab.fails("enroll", system, "foreign.h5", "no.h5")
    assert "foreign.h5" in message and system in message


def test_shards_of_supervectors_merge_to_m_plus_vy(lab):
    for shard in (1, 2):
        options = ("--supervector", "standard", "--shard", f"{shard}/2")
        lab("extract-vectors", *options, "jfa.h5", "stats.h5", f"super.{shard}.h5")
    lab("merge", "super.1.h5", "super.2.h5", "super.h5")
    lab("extract-vectors", "jfa.h5", "stats.h5", "y.h5")
    merged, y = (VectorArchive(lab.folder / name) for name in ("super.h5", "y.h5"))
    with h5py.File(lab.folder / "jfa.h5") as jfa:
        offsets = np.einsum("cdr,nr->ncd", jfa["voices"], y.read()) * np.sqrt(jfa["ubm/variances"])
        expected = (jfa["ubm/means"] + offsets).reshape(len(IDS), -1)
    assert merged.ids == IDS and list(merged.skipped) == ["silent"]
    assert_allclose(merged.read(), expected, atol=1e-4)


def train_in_shards(spkv, arguments, model_type):
    """The model from two accumulating jobs a pass, and the one from a single process."""
    spkv(*arguments, "whole.h5")
    spkv(*arguments, "--update", "sharded.h5")
    while not (spkv.folder / "sharded.h5").exists():
        for shard in ("1/2", "2/2"):
            spkv(*arguments, "--accumulate", shard, "sharded.h5")
        spkv(*arguments, "--update", "sharded.h5")
    return [load_model(spkv.folder / name, model_type)[0] for name in ("sharded.h5", "whole.h5")]


def test_sharded_ivector_training_gives_the_same_model(lab, spkv):
    inputs = [lab.folder / name for name in ("ubm.h5", "stats.h5")]
    options = ["--rank", 5, "--warm-up-iters", 1, "--num-iters", 1]
    sharded, whole = train_in_shards(spkv, ["train-ivector", *options, *inputs], IvectorExtractor)
    assert covariance_error(sharded.loadings, whole.loadings) < 1e-4


def test_sharded_jfa_training_gives_the_same_model(lab, spkv):
    inputs = [lab.folder / name for name in ("ubm.h5", "stats.h5", "utt2spk")]
    options = [*RANKS, "--warm-up-iters", 0, "--num-iters", 1, "--residual", "--residual-iters", 1]
    sharded, whole = train_in_shards(spkv, ["train-jfa", *options, *inputs], Jfa)
    for name in ("voices", "channels", "residual"):
        assert_allclose(getattr(sharded, name), getattr(whole, name), atol=1e-4)


def test_v_and_u_learn_from_their_own_lists_at_the_ranks_that_those_support(lab):
    write_list(lab.folder / "voice", [[name] for name in IDS[:20]])
    write_list(lab.folder / "channel", [[name] for name in IDS[-9:]])
    lists = ("--voice-utts", "voice", "--channel-utts", "channel")
    log = lab("train-jfa", *lists, "ubm.h5", "stats.h5", "utt2spk", "few.h5").stderr
    assert "--voice-rank reduced from 300 to 5" in log
    assert "--channel-rank reduced from 100 to 6" in log
    lab("train-jfa", "--utts", "voice", "ubm.h5", "stats.h5", "utt2spk", "same.h5")
    few, same = (load_model(lab.folder / name, Jfa)[0] for name in ("few.h5", "same.h5"))
    assert_allclose(few.voices, same.voices, atol=1e-6)


def test_the_t_cohorts_speakers_are_held_out_of_v_unless_they_are_most_of_it(lab):
    write_list(lab.folder / "cohort", [[name] for name in IDS[:20:4]])
    inputs = ("ubm.h5", "stats.h5", "utt2spk", "held.h5")
    assert "from 300 to 25" in lab("train-jfa", "--t-cohort", "cohort", *inputs).stderr
    assert "from 300 to 30" in lab("train-jfa", "--t-cohort", "utt2spk", *inputs).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "train-ivector ubm.h5 other-stats.h5",
        "train-jfa ubm.h5 other-stats.h5 utt2spk",
        "train-svm jfa.h5 other-stats.h5",
        "train-fishervoice --jfa jfa.h5 other-stats.h5 utt2spk",
        "extract-vectors extractor.h5 other-stats.h5",
        "enroll jfa.h5 other-stats.h5",
    ],
)
def test_statistics_from_another_ubm_are_refused_naming_both_files(lab, arguments):
    message = lab.fails(*arguments.split(), "no.h5")
    model = next(word for word in arguments.split() if word.endswith(".h5"))
    assert all(part in message for part in ("another UBM", "other-stats.h5", model))
    assert not (lab.folder / "no.h5").exists()


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("train-jfa ubm.h5 stats.h5 each-alone", "every speaker has one recording"),
        ("train-plda ivectors.h5 each-alone", "120 recordings of 120 speakers"),
        ("train-fishervoice ivectors.h5 each-alone", "120 recordings of 120 speakers"),
        ("train-fishervoice stats.h5 utt2spk", "--jfa"),
        ("train-svm jfa.h5 ivectors.h5", "ivector in place of jfa"),
        ("train-plda stats.h5 utt2spk", "holds statistics"),
        ("train-jfa --residual-iters 2 ubm.h5 stats.h5 utt2spk", "--residual"),
        ("extract-vectors --supervector kernel extractor.h5 stats.h5", "needs a JFA"),
    ],
)
def test_unsuitable_input_is_refused_in_plain_words(lab, arguments, cause):
    assert cause in lab.fails(*arguments.split(), "no.h5")


@pytest.mark.parametrize(
    "stage, said", [("train-plda", "of the 500 dimensions"), ("train-fishervoice", "reduced from")]
)
def test_more_dimensions_than_vectors_work_in_the_supported_subspace(lab, spkv, stage, said):
    rng = np.random.default_rng(1)
    vectors = draw_vectors(rng, [SESSIONS] * SPEAKERS, 20)[0] @ rng.normal(size=(20, 500))
    save_archive(spkv.folder / "wide.h5", "vectors", IDS, rng.normal(vectors))
    write_list(spkv.folder / "train", [[name] for name in IDS if not name.endswith("-3")])
    for name in ("models", "trials", "utt2spk"):
        (spkv.folder / name).symlink_to(lab.folder / name)
    assert said in spkv(stage, "--utts", "train", "wide.h5", "utt2spk", "system.h5").stderr
    verify(spkv, "system.h5", "wide.h5", "wide.h5")


@pytest.mark.parametrize("stage", ["train-plda", "train-fishervoice"])
def test_copies_of_one_vector_for_each_speaker_are_refused(lab, stage):
    copies = np.repeat(np.random.default_rng(2).normal(size=(SPEAKERS, 32)), SESSIONS, axis=0)
    save_archive(lab.folder / "copies.h5", "vectors", IDS, copies)
    assert "all the same" in lab.fails(stage, "copies.h5", "utt2spk", "no.h5")


def test_a_background_of_one_is_refused(lab):
    write_list(lab.folder / "one", [IDS[:1]])
    assert "1 recordings" in lab.fails("train-svm", "--utts", "one", "jfa.h5", "stats.h5", "no.h5")


@pytest.mark.parametrize(
    "arguments",
    [
        "train-ivector --rank 30000 ubm.h5 stats.h5",
        "train-jfa --voice-rank 9000 ubm.h5 stats.h5 u",
    ],
)
def test_a_model_too_large_for_memory_is_refused_with_the_estimate(spkv, arguments):
    ids, rng = [f"r{n}" for n in range(30_000)], np.random.default_rng(3)
    save_model(spkv.folder / "ubm.h5", random_gmm(rng, 4096, 8), "test", LINEAGE)
    key = load_ubm(spkv.folder / "ubm.h5").stats_key("test")
    write_list(spkv.folder / "u", [(name, f"s{n // 2}") for n, name in enumerate(ids)])
    save_archive(spkv.folder / "stats.h5", "statistics", [], [], key)
    with h5py.File(spkv.folder / "stats.h5", "r+") as file:  # datasets that take no disk
        del file["ids"], file["zeroth"], file["first"]
        file["ids"] = ids
        file.create_dataset("zeroth", (len(ids), 4096), np.float32)
        file.create_dataset("first", (len(ids), 4096, 8), np.float32)
    assert "GB of memory" in spkv.fails(*arguments.split(), "no.h5")


def test_d_can_be_added_to_a_finished_model(lab):
    lab("train-jfa", "--init=jfa.h5", "--residual", "ubm.h5", "stats.h5", "utt2spk", "later.h5")
    plain, later = (load_model(lab.folder / name, Jfa)[0] for name in ("jfa.h5", "later.h5"))
    assert plain.residual is None
    assert (later.residual == 16**-0.5).all()
    assert (later.voices == plain.voices).all() and (later.channels == plain.channels).all()


def test_the_posterior_scale_equals_scaled_statistics_in_training_and_extraction(lab):
    stats = StatsArchive(lab.folder / "stats.h5")
    whole = stats.read()
    quarter = replace(whole, zeroth=whole.zeroth / 4, first=whole.first / 4)
    save_archive(lab.folder / "quarter.h5", "statistics", stats.ids, quarter, stats.header.key)
    for name, scale in ("stats", 0.25), ("quarter", 1):
        options = ("--rank=9", f"--posterior-scale={scale}")
        lab("train-ivector", *options, "ubm.h5", f"{name}.h5", f"{name}-t.h5")
        lab("extract-vectors", f"{name}-t.h5", f"{name}.h5", f"{name}-w.h5")
    scaled, expected = (
        VectorArchive(lab.folder / f"{n}-w.h5").read() for n in ("stats", "quarter")
    )
    assert_allclose(scaled, expected, atol=1e-3)


@pytest.mark.skipif(not rounded.pays(256, 64), reason="this CPU multiplies in floats")
def test_exact_changes_training_and_extraction_by_less_than_a_thousandth(spkv):
    rng, folder = np.random.default_rng(4), spkv.folder
    save_model(folder / "ubm.h5", ubm := random_gmm(rng, 256, 3), "test", LINEAGE)
    stats = draw_stats(rng, ubm, rng.normal(size=(len(IDS), 256, 3)), 2000)
    key = load_ubm(folder / "ubm.h5").stats_key("test")
    save_archive(folder / "stats.h5", "statistics", IDS, stats, key)
    results = []
    for name, options in ("rounded", []), ("exact", ["--exact"]):
        spkv("train-ivector", "--rank=64", *options, "ubm.h5", "stats.h5", f"{name}.h5")
        spkv("extract-vectors", *options, "rounded.h5", "stats.h5", "vectors.h5")
        model, _ = load_model(folder / f"{name}.h5", IvectorExtractor)
        matrix = model.loadings.reshape(-1, 64)  # T is defined only up to a rotation
        results.append((matrix @ matrix.T, VectorArchive(folder / "vectors.h5").read()))
    for found, exact in zip(*results, strict=True):
        assert 0 < np.linalg.norm(found - exact) / np.linalg.norm(exact) < 1e-3
