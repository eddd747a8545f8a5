import numpy as np
import soundfile
from scipy.signal import welch

from spkv.io.datadir import read_datadir
from spkv.io.trials import read_trials
from spkv.simulation.seeding import generator_for
from spkv.simulation.voices import SAMPLE_RATE, Voice, speak

TINY = ["--train-speakers=4", "--train-recordings=2", "--eval-speakers=4", "--enroll-seconds=2"]


def pitch(samples):
    """The commonest period of the louder frames, by autocorrelation."""
    frames = samples[: len(samples) // 400 * 400].reshape(-1, 400)
    frames = frames[frames.var(axis=1) > samples.var()]
    correlations = np.fft.irfft(np.abs(np.fft.rfft(frames, 800)) ** 2)
    return SAMPLE_RATE / np.quantile(25 + correlations[:, 25:110].argmax(axis=1), 0.25)


def test_women_speak_higher_than_men():
    rng = generator_for(0)
    men, women = ([pitch(speak(Voice.draw(g, rng), 4, rng)) for _ in range(9)] for g in "mf")
    assert 95 < np.median(men) < 145 < np.median(women) < 260


def test_a_voice_is_recognisable_in_other_words_at_another_sitting():
    rng = generator_for(0)
    voices = [Voice.draw("m", rng) for _ in range(12)]
    first, second = (
        np.log([welch(speak(v.at_sitting(rng), 20, rng), nperseg=64)[1] for v in voices])
        for _ in range(2)
    )
    nearest = np.linalg.norm(first[:, None] - second, axis=2).argmin(axis=1)
    assert np.mean(nearest == np.arange(12)) > 0.6


def test_the_stage_writes_a_whole_task_that_only_the_seed_changes(spkv, tmp_path):
    def audio(folder):
        paths = read_datadir(tmp_path / folder / "test").wav.values()
        return np.array([soundfile.read(path)[0] for path in paths])

    spkv("synthesize-voices", *TINY, "one")
    train, enroll, test = (read_datadir(tmp_path / "one" / p) for p in ("train", "enroll", "test"))
    assert (len(train.ids), len(enroll.models()), len(test.ids)) == (8, 8, 16)
    assert not set(train.utt2spk.values()) & set(test.utt2spk.values())
    trials = read_trials(tmp_path / "one/trials")
    assert (len(trials), trials.is_target.sum()) == (64, 32)
    for trial, is_target in enumerate(trials.is_target):
        model, recording = trials.name(trial).split()
        assert enroll.genders()[model] == test.genders()[recording]
        assert is_target == (enroll.model2spk[model] == test.utt2spk[recording])
    assert "synthetic" in (tmp_path / "one/notice").read_text()

    spkv("synthesize-voices", *TINY, "--threads=3", "two")
    assert np.array_equal(audio("one"), audio("two"))
    spkv("synthesize-voices", *TINY, "--seed=1", "two")
    assert not np.array_equal(audio("one"), audio("two"))
