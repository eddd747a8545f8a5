import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from spkv.io.datadir import read_datadir
from spkv.io.lists import read_map
from tests.support import ENVIRONMENT, write_list

PLAIN = [
    "--lines=wideband",
    "--microphone-db=0",
    "--variation-db=0",
    "--reverb-prob=0",
    "--noise-prob=0",
    "--distortion-prob=0",
]
IDS = ["a/b", ".", "007", "говорящий"]


def tone(hertz=500, seconds=2, rate=8000):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def make_data(folder, sounds, rate=8000):
    folder.mkdir()
    for number, samples in enumerate(sounds.values()):
        soundfile.write(folder / f"{number}.wav", samples, rate, "FLOAT")
    write_list(folder / "wav.scp", [(name, folder / f"{n}.wav") for n, name in enumerate(sounds)])
    return folder


def audio_of(folder):
    return {name: soundfile.read(path)[0] for name, path in read_datadir(folder).wav.items()}


def assert_same_audio(first, second):
    assert first.keys() == second.keys()
    assert all(np.array_equal(first[name], second[name]) for name in first)


def level_at(samples, hertz):
    return np.abs(samples @ np.exp(2j * np.pi * hertz * np.arange(len(samples)) / 8000))


@pytest.fixture
def data(tmp_path):
    folder = make_data(tmp_path / "my data", dict.fromkeys(IDS, tone()))
    write_list(folder / "utt2spk", zip(IDS, ["ann", "ann", "ann", "bob"], strict=True))
    write_list(folder / "spk2gender", [("ann", "f"), ("bob", "m")])
    return folder


def test_one_copy_keeps_ids_models_and_lengths(spkv, data, tmp_path):
    write_list(data / "spk2utt", [("m1", *IDS[:2]), ("m2", *IDS[1:3])])
    write_list(data / "model2spk", [("m1", "ann"), ("m2", "ann")])
    spkv("simulate-channel", data, "out")
    before, after = read_datadir(data), read_datadir(tmp_path / "out")
    for labels in ("ids", "utt2spk", "spk2utt", "spk2gender", "model2spk"):
        assert getattr(after, labels) == getattr(before, labels)
    assert list(after.utt2channel) == IDS
    copies = audio_of(tmp_path / "out").values()
    assert {len(copy) for copy in copies} == {16_000}
    assert len({copy.tobytes() for copy in copies}) == len(IDS)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my data", "out"]


def test_a_copy_depends_on_seed_and_id_but_not_on_threads_order_or_company(spkv, data, tmp_path):
    spkv("simulate-channel", data, "all")
    lines = (data / "wav.scp").read_text().replace(" ", "\t ", 1).splitlines()
    (data / "wav.scp").write_text("\ufeff" + "\r\n\r\n".join(reversed(lines)))
    some = write_list(tmp_path / "some", [[name] for name in IDS[1:]])
    spkv("simulate-channel", "--threads=3", "--utts", some, data, "out")
    expected = {name: audio_of(tmp_path / "all")[name] for name in IDS[1:]}
    assert_same_audio(audio_of(tmp_path / "out"), expected)
    spkv("simulate-channel", "--seed=1", data, "out")
    assert not np.array_equal(audio_of(tmp_path / "out")["007"], expected["007"])


def test_speeds_pieces_and_copies_multiply(spkv, data, tmp_path):
    options = ["--speeds=0.8,1", "--copies=2", "--min-recordings=3", "--piece-seconds=1"]
    spkv("simulate-channel", *options, "--suffix=-x", *PLAIN, data, "out")
    copied, audio = read_datadir(tmp_path / "out"), audio_of(tmp_path / "out")
    sizes = {speaker: len(names) for speaker, names in copied.models().items()}
    assert sizes == {"ann": 12, "sp0.8-ann": 12, "bob": 6, "sp0.8-bob": 6}
    assert copied.spk2gender["sp0.8-bob"] == "m"
    slow = "sp0.8-007-p002-c1-x"
    assert len(audio[slow]) == 10_000
    assert level_at(audio[slow], 400) > 100 * level_at(audio[slow], 500)
    assert len({copied.utt2channel[f"{IDS[3]}-p001-c{n}-x"] for n in (1, 2, 3)}) == 3
    assert read_map(tmp_path / "out/utt2uniq", "")[slow] == copied.utt2sitting[slow] == "007"


def test_speeds_need_not_be_new_speakers(spkv, data, tmp_path):
    spkv("simulate-channel", "--speeds=0.9,1.1", "--speed-speakers=false", data, "out")
    assert read_datadir(tmp_path / "out").spk2gender == {"ann": "f", "bob": "m"}


def test_segments_sides_and_higher_rates_are_read(spkv, tmp_path):
    sides = np.column_stack([tone(500, rate=16000), tone(1000, rate=16000)])
    data = make_data(tmp_path / "data", {"call": sides}, 16000)
    write_list(data / "wav.scp", [("call", data / "0.wav:B")])
    write_list(data / "segments", [("turn", "call", 0.5, 1.5)])
    result = spkv("simulate-channel", *PLAIN, data, "out")
    turn = audio_of(tmp_path / "out")["turn"]
    assert len(turn) == 8000
    assert level_at(turn, 1000) > 100 * level_at(turn, 500)
    assert "Resampled 1 recordings from 16000" in result.stderr


@pytest.mark.parametrize("option", [["--noises"], ["--noise-kinds=babble", "--babble"]])
def test_the_users_noise_is_heard(spkv, data, tmp_path, option):
    whistle = make_data(tmp_path / "noise", {"whistle": tone(2000, 0.3)})
    spkv("simulate-channel", *PLAIN, "--noise-prob=1", "--snr", 20, 20, *option, whistle, data, "o")
    for copy in audio_of(tmp_path / "o").values():
        powers = np.abs(np.fft.rfft(copy)) ** 2  # at every 0.5 Hz
        assert powers[3800:4200].sum() / powers[1000] == pytest.approx(0.01, rel=0.1)


def test_the_users_impulse_response_is_applied(spkv, tmp_path):
    data = make_data(tmp_path / "data", {"chord": tone(500) + tone(2000)})
    rooms = make_data(tmp_path / "rooms", {"notch": np.array([0.5, 0, 0.5])})
    spkv("simulate-channel", *PLAIN, "--reverb-prob=1", "--impulse-responses", rooms, data, "out")
    chord = audio_of(tmp_path / "out")["chord"]
    assert level_at(chord, 500) > 100 * level_at(chord, 2000)


def test_bad_recordings_are_all_listed_and_the_work_is_kept(spkv, tmp_path):
    bad = {
        "cut": tone(),
        "zeros": np.zeros(8000),
        "short": tone(seconds=0.01),
        "nan": np.full(8000, np.nan),
        "stereo": np.ones((8000, 2)),
    }
    data = make_data(tmp_path / "data", bad | {"good": tone()})
    (data / "0.wav").write_bytes((data / "0.wav").read_bytes()[:9000])
    result = spkv.run("simulate-channel", data, "out")
    assert result.returncode == 1
    assert "5 of the 6 recordings are bad" in result.stderr
    assert all(f"Bad recording '{name}'" in result.stderr for name in bad)
    assert not (tmp_path / "out").exists()
    (kept,) = (path.stat() for path in tmp_path.glob("out.checkpoint/**/*.wav"))

    spkv("simulate-channel", "--skip-bad", data, "out")
    assert Path(read_datadir(tmp_path / "out").wav["good"]).stat().st_mtime_ns == kept.st_mtime_ns
    skipped = (tmp_path / "out/skipped").read_text().splitlines()
    assert [line.split()[0] for line in skipped] == list(bad)
    lengths = {name: len(copy) for name, copy in audio_of(tmp_path / "out").items()}
    assert lengths == dict.fromkeys(bad, 0) | {"good": 16_000}
    spkv("simulate-channel", "--skip-bad", "--copies=2", data, "out")
    assert read_datadir(tmp_path / "out").ids == ["good-c1", "good-c2"]


def test_a_killed_run_leaves_the_old_output_and_is_resumed(spkv, data, tmp_path):
    spkv("simulate-channel", "--copies=2", data, "expected")
    spkv("simulate-channel", data, "out")
    old, wav_scp = audio_of(tmp_path / "out"), (data / "wav.scp").read_text()
    # The last recording comes from a command that waits for the gate to open.
    waiting = f"until [ -e gate ]; do sleep 0.05; done; cat '{data}/3.wav' |"
    (data / "wav.scp").write_text(wav_scp.replace(f"{data}/3.wav", waiting))
    assert "--allow-commands" in spkv.fails("simulate-channel", data, "out")
    command = ["simulate-channel", "--copies=2", "--allow-commands", data, "out"]
    options = {"cwd": tmp_path, "env": ENVIRONMENT, "stdout": subprocess.PIPE}
    with subprocess.Popen(["spkv", *command], **options) as process:
        try:
            while len(list(tmp_path.glob("out.checkpoint/**/*.wav"))) < 6:
                assert process.poll() is None
                time.sleep(0.05)
            assert "another process" in spkv.fails(*command)
        finally:
            process.send_signal(signal.SIGKILL)
            (tmp_path / "gate").touch()
            process.communicate(timeout=60)  # returns once its workers have ended too
    assert_same_audio(audio_of(tmp_path / "out"), old)
    spkv(*command)
    assert_same_audio(audio_of(tmp_path / "out"), audio_of(tmp_path / "expected"))
    assert not (tmp_path / "out.checkpoint").exists()


def test_a_failed_write_names_the_output(spkv, data, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    assert "out: File too large" in spkv.fails(
        "simulate-channel", data, "out", preexec_fn=small_disk
    )
    assert not (tmp_path / "out").exists()
    spkv("simulate-channel", "--seed=1", data, "out")
    assert len(list(tmp_path.glob("out/audio/*/*"))) == len(IDS)


def test_no_other_files_are_ever_replaced(spkv, data, tmp_path):
    spkv("simulate-channel", data, "first")
    shutil.copytree(tmp_path / "first", tmp_path / "lists", ignore=shutil.ignore_patterns("audio"))
    assert "holds the audio" in spkv.fails("simulate-channel", "lists", "first")
    assert "did not write" in spkv.fails("simulate-channel", "first", data)
    assert "did not write" in spkv.fails("synthesize-voices", "first")
    (tmp_path / "first/feats.h5").touch()
    assert "'feats.h5'" in spkv.fails("simulate-channel", data, "first")
    assert len(audio_of(tmp_path / "first")) == len(audio_of(data)) == len(IDS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--codecs=amr"], "gsm"),
        (["--speeds=1,nan"], "nan"),
        (["--suffix=a b"], "blanks"),
        (["--noise-kinds=recorded"], "--noises"),
        (["--sample-frequency=16000"], "4 of the 4 recordings are bad"),
    ],
)
def test_bad_options_are_refused(spkv, data, tmp_path, options, message):
    assert message in spkv.fails("simulate-channel", *options, data, "out")
    assert [path.name for path in tmp_path.iterdir()] == ["my data"]
