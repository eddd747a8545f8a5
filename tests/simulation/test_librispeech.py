import hashlib
import subprocess
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import soundfile

from spkv.corpora.librispeech_download import MD5_OF_PART, download_part
from spkv.io.datadir import read_datadir
from spkv.io.trials import read_trials
from spkv.simulation.seeding import generator_for
from spkv.simulation.voices import Voice, speak
from tests.support import ENVIRONMENT, ROOT, write_list

READERS = {"dev-clean": [11, 12], "test-clean": [21, 22], "test-other": [23, 24]}
SHORT = ["--enroll-seconds=3", "--test-seconds=1", "--train-seconds=2"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """The release in small: two chapters a reader, of three 2-second FLAC files at 16 kHz."""
    root, rng = tmp_path_factory.mktemp("release") / "LibriSpeech", generator_for(0)
    table = [[";ID  |SEX| SUBSET           |MINUTES| NAME"]]
    for part, readers in READERS.items():
        for reader in readers:
            table.append([f"{reader}   | {'MF'[reader % 2]} | {part} | 0.20 | |a|name"])
            voice = Voice.draw("mf"[reader % 2], rng)
            for chapter in (100, 200):
                folder = root / part / str(reader) / str(chapter)
                write_list(folder / f"{reader}-{chapter}.trans.txt", [["WORDS"]])
                for n in range(3):
                    samples = np.repeat(speak(voice, 2, rng), 2)
                    soundfile.write(folder / f"{reader}-{chapter}-{n:04}.flac", samples, 16000)
    write_list(root / "SPEAKERS.TXT", table)
    return root


@pytest.fixture
def mirror(corpus, tmp_path, monkeypatch):
    """A web server on this machine that has dev-clean.tar.gz."""
    with tarfile.open(tmp_path / "dev-clean.tar.gz", "w:gz") as archive:
        for name in ("SPEAKERS.TXT", "dev-clean"):
            archive.add(corpus / name, f"LibriSpeech/{name}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(ENVIRONMENT, "no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def read_task(folder):
    parts = (read_datadir(folder / part) for part in ("train", "enroll", "test"))
    return *parts, read_trials(folder / "trials")


def test_the_task_keeps_speakers_genders_and_chapters_apart(spkv, corpus, tmp_path):
    spkv("import-librispeech", *SHORT, "--impostors=4", corpus.parent, "data")
    train, enroll, test, trials = read_task(tmp_path / "data")
    assert train.spk2gender == {"11": "f", "12": "m"}
    assert set(enroll.model2spk.values()) == set(test.spk2gender) == {"21", "22", "23", "24"}
    for part, count, seconds in ((train, 12, 2), (enroll, 8, 3), (test, 24, 1)):
        sounds = [soundfile.read(path)[0] for path in part.wav.values()]
        assert [len(sound) for sound in sounds] == [8000 * seconds] * count
        assert len({sound.tobytes() for sound in sounds}) == count
    assert (trials.is_target.sum(), len(trials)) == (8 * 3, 8 * (3 + 4))
    for trial, is_target in enumerate(trials.is_target):
        model, recording = (name.split("-") for name in trials.name(trial).split())
        assert int(model[0]) % 2 == int(recording[0]) % 2
        assert is_target == (model[0] == recording[0])
        assert model[:2] != recording[:2]


def test_other_parts_can_be_evaluated(spkv, corpus, tmp_path):
    options = ["--evaluate=dev-clean", "--chapter-seconds=4"]
    spkv("import-librispeech", *SHORT, *options, corpus, "data")
    train, _, test, _ = read_task(tmp_path / "data")
    assert (set(test.spk2gender), len(test.ids)) == ({"11", "12"}, 4)
    assert set(train.spk2gender) == {"21", "22", "23", "24"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--train=test-clean"], "other than those evaluated"),
        (["--evaluate=dev-other"], "download-librispeech"),
        ([], "--enroll-seconds"),
    ],
)
def test_an_impossible_task_is_refused(spkv, corpus, tmp_path, options, message):
    assert message in spkv.fails("import-librispeech", *options, corpus, "data")
    assert not (tmp_path / "data").exists()


def test_another_folder_is_refused(spkv, corpus):
    assert "SPEAKERS.TXT" in spkv.fails("import-librispeech", corpus / "dev-clean", "data")


def test_a_part_is_downloaded_once_and_unpacked(mirror, corpus, tmp_path, monkeypatch):
    md5 = hashlib.md5((tmp_path / "dev-clean.tar.gz").read_bytes()).hexdigest()
    monkeypatch.setitem(MD5_OF_PART, "dev-clean", md5)
    bars = []
    for _ in range(2):
        download_part("dev-clean", mirror, tmp_path / "got", lambda b, n, _: bars.append(n) or b)
    assert bars == [1]
    assert sorted(path.name for path in tmp_path.glob("got/*")) == ["SPEAKERS.TXT", "dev-clean"]
    name = "dev-clean/12/200/12-200-0002.flac"
    assert (tmp_path / "got" / name).read_bytes() == (corpus / name).read_bytes()


@pytest.mark.parametrize(("part", "message"), [("dev-clean", "MD5"), ("dev-other", "404")])
def test_a_wrong_or_missing_archive_leaves_nothing(spkv, mirror, tmp_path, part, message):
    assert message in spkv.fails("download-librispeech", "--mirror", mirror, "--parts", part, "got")
    assert not list(tmp_path.glob("got/*"))


def test_the_recipe_downloads_and_stops_at_a_wrong_sum(mirror, tmp_path):
    options = ["--download", "--parts=dev-clean", f"--mirror={mirror}", "exp"]
    command = [ROOT / "recipes/librispeech/run.sh", *options]
    run = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert run.returncode == 1 and "MD5" in run.stderr, run.stderr


def test_the_recipe_prepares_a_task_through_simulated_channels(corpus, tmp_path):
    write_list(tmp_path / "conf/librispeech.conf", [[option] for option in SHORT])
    options = ["--conf=conf", "--corpus", corpus, "--prepare-only", "my exp"]
    command = [ROOT / "recipes/librispeech/run.sh", *options]
    subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, check=True)
    train, enroll, test, trials = read_task(tmp_path / "my exp/data")
    assert (len(train.spk2gender), len(train.utt2channel)) == (2 * 3, 12 * 3)
    assert set(trials.model_ids) == set(enroll.model2spk)
    assert set(trials.test_ids) == set(test.utt2channel)
    assert "channels are simulated" in (tmp_path / "my exp/data/notice").read_text()


def test_the_real_table_of_speakers_and_layout_are_read(spkv, test_data, tmp_path):
    options = ["--evaluate=test-clean", "--train=dev-clean", "--chapter-seconds=2"]
    lengths = ["--enroll-seconds=1", "--test-seconds=1"]
    spkv("import-librispeech", *options, *lengths, test_data / "speech/LibriSpeech", "data")
    train, _, test, _ = read_task(tmp_path / "data")
    for part in (train, test):
        assert sorted(part.spk2gender.values()) == ["f"] * 20 + ["m"] * 20
