"""extract-feats as a real process."""

import os
import resource
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from spkv.features.front_end import compute_features
from spkv.io.archive import open_archive
from spkv.io.audio_batches import LONG_BYTES
from spkv.io.front_end import front_end_key, front_end_of, read_front_end
from spkv.io.header import read_header
from spkv.io.journal import Extracted, keep_journal
from tests.features.signals import RATE, bursts, load_features, save_audio, save_data, scaled
from tests.support import ENVIRONMENT, ROOT, write_list

CONFIG = ROOT / "conf/mfcc-fishervoice.conf"
EXTRACT = ("extract-feats", "--config", CONFIG)
OPTIONS = read_front_end(CONFIG)


def features_of(samples):
    with threadpool_limits(1):  # as in a stage; BLAS's threads change the last bits
        return compute_features(scaled(samples), OPTIONS)


@pytest.fixture
def entries(tmp_path):
    """Five good recordings, listed in data/."""
    for seed in range(5):
        save_audio(tmp_path / f"{seed}.wav", bursts(seed))
    entries = {f"r{seed}": f"{seed}.wav" for seed in range(5)}
    save_data(tmp_path / "data", entries)
    return entries


def test_the_same_audio_gives_the_same_features_in_any_form_and_under_any_id(spkv, tmp_path):
    samples = bursts()
    both = np.stack([bursts(1), samples], axis=1)
    save_audio(tmp_path / "with  blanks.wav", samples)
    save_audio(tmp_path / "a.flac", samples)
    save_audio(tmp_path / "24.wav", samples, format="WAVEX", subtype="PCM_24")
    save_audio(tmp_path / "float.wav", scaled(samples), subtype="FLOAT")
    save_audio(tmp_path / "call.sph", both, format="NIST", endian="BIG")
    entries = {
        "a/b": "with  blanks.wav",
        ".": "a.flac",
        "007": "24.wav",
        "7": "float.wav",
        "話者": "call.sph:B",
        "id1/vid/001.wav": "/absent/sph2pipe -f wav -p -c 2 call.sph |",
    }
    untidy = "\r\n\r\n".join(f" {name} \t {entry} " for name, entry in entries.items())
    (tmp_path / "wav.scp").write_text("\ufeff" + untidy, encoding="utf-8")
    spkv(*EXTRACT, ".", "out.h5")
    found = load_features(tmp_path / "out.h5")
    assert list(found) == list(entries)
    for frames in found.values():
        np.testing.assert_array_equal(frames, features_of(samples))
    header = read_header(tmp_path / "out.h5")
    assert (header.key, front_end_of(header)) == (front_end_key(OPTIONS), OPTIONS)
    assert not list(tmp_path.glob("*.checkpoint"))


def test_awkward_but_usable_audio_gives_finite_features(spkv, tmp_path):
    gap = np.concatenate([bursts(), np.zeros(5 * RATE, np.int16), bursts(1)])
    signals = {"gap": gap, "clipped": np.sign(bursts()) * np.int16(32767), "brief": gap[:200]}
    entries = {name: save_audio(tmp_path / f"{name}.wav", x) for name, x in signals.items()}
    entries["wide"] = save_audio(tmp_path / "wide.flac", bursts(rate=16000), 16000)
    entries |= {kind: save_audio(tmp_path / f"a.{kind}", bursts()) for kind in ("mp3", "ogg")}
    log = spkv(*EXTRACT, "--dither=0", "--vad=none", save_data(tmp_path, entries), "o.h5").stderr
    assert "--vad-energy-threshold has no effect without --vad=energy" in log
    assert "Resampled 1 recordings from 16000 to 8000 Hz" in log
    found = load_features(tmp_path / "o.h5")
    assert [len(frames) for frames in found.values()] == [898, 198, 1, 198, 198, 198]
    assert all(np.abs(frames).max() < 3 for frames in found.values())


def bad_recordings(folder):
    """Write one of each kind, and return id -> (entry, words of its reason)."""
    kinds = {"wav": "WAV", "sph": "NIST", "flac": "FLAC", "ogg": "OGG", "mp3": "MP3"}
    for suffix, name in kinds.items():
        path = save_audio(folder / f"half.{suffix}", bursts(seconds=5), format=name)
        os.truncate(path, path.stat().st_size * 2 // 3)
    (folder / "my talk.m4a").write_bytes(b"\0\0\0\x18ftypM4A " + bytes(500))
    (folder / "empty.wav").touch()
    (folder / "header.sph").write_bytes(b"NIST_1A\n99999999\n")
    os.mkfifo(folder / "fifo.wav")
    save_audio(folder / "stereo.wav", np.stack([bursts(), bursts()], axis=1))
    save_audio(folder / "narrow.wav", bursts(), 6000)
    save_audio(folder / "zeros.wav", np.zeros(RATE))
    save_audio(folder / "short.wav", bursts()[:199])
    save_audio(folder / "quiet.wav", np.random.default_rng(0).normal(0, 1e-4, RATE))
    save_audio(folder / "nan.wav", np.append(scaled(bursts()), np.nan), subtype="FLOAT")
    save_audio(folder / "loud.wav", bursts().astype(np.float32), subtype="FLOAT")
    header = (folder / "zeros.wav").read_bytes()[:40]
    (folder / "day.wav").write_bytes(header + b"\xff" * 4)
    os.truncate(folder / "day.wav", 25 * 3600 * RATE * 2)  # sparse
    reasons = {f"half.{suffix}": "cut short" for suffix in kinds} | {
        "my talk.m4a": "ffmpeg -i 'my talk.m4a' 'my talk.wav'",
        "absent.wav": "No such file or directory (relative paths",
        "empty.wav": "empty",
        "header.sph": "past the limit of 1,048,576",
        "fifo.wav": "not an ordinary file",
        "stereo.wav": "'stereo.wav:A'",
        "0.wav:B": "side B is named, but the audio has 1",
        "narrow.wav": "6000 Hz, below the 8000 Hz",
        "zeros.wav": "all zeros",
        "short.wav": "shorter than one frame",
        "quiet.wav": "no speech",
        "nan.wav": "NaN",
        "loud.wav": "full scale is 1",
        "day.wav": "25.0 hours, past the limit of 24",
    }
    return {f"bad{index}": pair for index, pair in enumerate(reasons.items())}


def test_bad_recordings_are_all_listed_and_the_work_is_kept(spkv, tmp_path, entries):
    bad = bad_recordings(tmp_path)
    save_data(tmp_path / "data", {name: entry for name, (entry, _) in bad.items()} | entries)
    result = spkv.run(*EXTRACT, "data", "out.h5")
    assert result.returncode == 1
    assert "error: 19 of the 24 recordings are bad" in result.stderr
    assert "--skip-bad" in result.stderr
    assert not (tmp_path / "out.h5").exists()

    assert "Reused 5 recordings" in spkv(*EXTRACT, "--skip-bad", "data", "out.h5").stderr
    archive = open_archive(tmp_path / "out.h5")
    assert (archive.ids, list(archive.skipped)) == (list(entries), list(bad))
    for name, (_, reason) in bad.items():
        assert reason in archive.skipped[name]
        assert f"Bad recording '{name}': {archive.skipped[name]}" in result.stderr
    np.testing.assert_array_equal(archive.read()[3], features_of(bursts(3)))


def test_a_rerun_redoes_what_is_mended_changed_or_torn(spkv, tmp_path, entries):
    (tmp_path / "4.wav").write_text("no audio")
    spkv.fails(*EXTRACT, "data", "out.h5")
    save_audio(tmp_path / "4.wav", bursts(4))
    save_audio(tmp_path / "1.wav", bursts(9))
    (kept,) = tmp_path.glob("out.h5.checkpoint/*.frames")
    content = bytearray(kept.read_bytes())
    content[5000] ^= 1
    kept.write_bytes(content[:-10])
    assert "Reused 1 recordings" in spkv(*EXTRACT, "data", "out.h5").stderr
    found = load_features(tmp_path / "out.h5").values()
    for frames, seed in zip(found, [0, 9, 2, 3, 4], strict=True):
        np.testing.assert_array_equal(frames, features_of(bursts(seed)))


def test_failed_runs_add_to_each_other_and_do_not_pile_up(spkv, tmp_path, entries):
    names = list(entries)
    for chosen in (names[:2], names[2:], names[2:], names[2:]):
        save_data(tmp_path / "data", {name: entries[name] for name in chosen} | {"bad": "no.wav"})
        spkv.fails(*EXTRACT, "data", "out.h5")
    assert len(list(tmp_path.glob("out.h5.checkpoint/*.frames"))) == 3
    save_data(tmp_path / "data", entries)
    assert "Reused 5 recordings" in spkv(*EXTRACT, "data", "out.h5").stderr
    assert not (tmp_path / "out.h5.checkpoint").exists()


def test_a_rerun_with_the_killed_runs_pid_keeps_its_work(spkv, tmp_path, entries):
    save_data(tmp_path / "data", entries | {"bad": "absent.wav"})
    spkv.fails(*EXTRACT, "data", "out.h5")
    save_data(tmp_path / "data", entries)
    script = 'ln out.h5.checkpoint/*.frames ".out.h5.$HOSTNAME.$$.tmp" && exec spkv "$@"'
    command = ["bash", "-c", script, "bash", *map(str, EXTRACT), "data", "out.h5"]
    run = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert "Reused 5 recordings" in run.stderr


def test_work_is_kept_where_a_file_cannot_have_two_names(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "hardlink_to", Mock(side_effect=PermissionError))
    entry, digest = Extracted(np.ones((3, 2), np.float32), RATE), "ab" * 16
    with suppress(KeyboardInterrupt), keep_journal(tmp_path / "out.h5") as journal:
        journal.follow(tmp_path / "draft")
        journal.add(digest, entry, 100)
        raise KeyboardInterrupt
    with keep_journal(tmp_path / "out.h5") as journal:
        np.testing.assert_equal(journal.find(digest), entry)


def test_work_is_not_reused_under_other_options(spkv, tmp_path, entries):
    save_data(tmp_path / "data", entries | {"bad": "absent.wav"})
    spkv.fails(*EXTRACT, "data", "out.h5")
    assert "Reused" not in spkv(*EXTRACT, "--skip-bad", "--low-freq=99", "data", "out.h5").stderr


def test_a_killed_run_leaves_the_old_output_and_is_resumed(spkv, tmp_path, entries):
    # The fourth entry holds the stage up until the test has killed it.
    gate = "if [ ! -e resumed ]; then cat gate; fi; cat 3.wav |"
    save_data(tmp_path / "data", entries | {"r3": gate})
    os.mkfifo(tmp_path / "gate")
    (tmp_path / "out.h5").write_text("old")
    arguments = [*EXTRACT, "--allow-commands", "data", "out.h5"]
    stage = subprocess.Popen(["spkv", *arguments], cwd=tmp_path, env=ENVIRONMENT)
    with (tmp_path / "gate").open("w"):
        stage.kill()
        stage.wait()
    assert (tmp_path / "out.h5").read_text() == "old"
    (tmp_path / "resumed").touch()
    assert "Reused 3 recordings" in spkv(*arguments).stderr
    for seed, frames in enumerate(load_features(tmp_path / "out.h5").values()):
        np.testing.assert_array_equal(frames, features_of(bursts(seed)))
    assert [path.name for path in tmp_path.glob("*out.h5*")] == ["out.h5"]


def test_running_out_of_room_is_reported_and_resumed(spkv, tmp_path, entries):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000))

    features_of(bursts())  # the compiler's cache must not meet the limit
    assert "cannot write" in spkv.fails(*EXTRACT, "data", "out.h5", preexec_fn=limit)
    assert not (tmp_path / "out.h5").exists()
    assert "Reused 2 recordings" in spkv(*EXTRACT, "data", "out.h5").stderr


def test_shards_and_threads_give_the_whole(spkv, tmp_path, entries):
    save_data(tmp_path / "data", {"bad": "absent.wav"} | entries)
    write_list(tmp_path / "list", [["r4"], ["bad"], ["r1"], ["stranger"]])
    common = [*EXTRACT, "--skip-bad", "--utts=list", "--threads=3"]
    for index in (1, 2):
        log = spkv(*common, f"--shard={index}/2", "data", f"{index}.h5").stderr
    assert "1 ids in list are not in data: 'stranger'" in log
    spkv("merge", "1.h5", "2.h5", "out.h5")
    archive = open_archive(tmp_path / "out.h5")
    assert (archive.ids, list(archive.skipped)) == (["r1", "r4"], ["bad"])
    for frames, seed in zip(archive.read(), [1, 4], strict=True):
        np.testing.assert_array_equal(frames, features_of(bursts(seed)))


def test_workers_give_the_archive_of_one_process_and_resume_it(spkv, tmp_path, entries):
    many = {f"r{n}": f"{n % 5}.wav" for n in range(200)} | {"r77": "absent.wav"}
    save_data(tmp_path / "data", many | {"r90": "cat 0.wav |"})
    common = [*EXTRACT, "--allow-commands", "data"]
    spkv(*common, "--skip-bad", "--threads=1", "one.h5")
    assert "'r77'" in spkv.fails(*common, "--threads=3", "three.h5")
    assert "Reused 199" in spkv(*common, "--skip-bad", "--threads=3", "three.h5").stderr
    assert read_header(tmp_path / "three.h5").digest == read_header(tmp_path / "one.h5").digest


def test_long_recordings_give_the_same_features_on_threads(spkv, tmp_path, entries):
    samples = np.resize(bursts(), LONG_BYTES)
    save_audio(tmp_path / "long.wav", samples)
    save_data(tmp_path / "data", {"a": "long.wav", "bad": "absent.wav"} | entries)
    spkv(*EXTRACT, "--skip-bad", "--threads=3", "data", "out.h5")
    archive = open_archive(tmp_path / "out.h5")
    assert (archive.ids, list(archive.skipped)) == (["a", *entries], ["bad"])
    for frames, audio in zip(archive.read(), [samples, *map(bursts, range(5))], strict=True):
        np.testing.assert_array_equal(frames, features_of(audio))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlasts_a_stopped_stage(tmp_path, entries, number):
    waiting = {"first": "cat gate 0.wav |"}
    save_data(tmp_path / "data", waiting | {f"r{n}": f"{n % 5}.wav" for n in range(200)})
    os.mkfifo(tmp_path / "gate")
    command = ["spkv", *EXTRACT, "--allow-commands", "--threads=3", "data", "out.h5"]
    stage = subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.PIPE)
    with (tmp_path / "gate").open("w"):
        stage.send_signal(number)
        assert stage.wait(60) in (-number, 128 + number)
    stage.communicate(timeout=60)  # the workers hold its standard output open
    assert not (tmp_path / "out.h5").exists()


def test_segments_equal_the_same_audio_in_files_of_their_own(spkv, tmp_path):
    samples = bursts(seconds=4)
    save_audio(tmp_path / "a.wav", samples)
    save_data(tmp_path, {"a": "a.wav", "piped": "echo >> $PWD/runs; cat a.wav |"})
    lines = ["s1 piped 0.5 2", "s2 piped 2 -1", "s3 a 2 4.3", "s4 a 2 5"]
    write_list(tmp_path / "segments", map(str.split, lines))
    assert "--allow-commands" in spkv.fails(*EXTRACT, "--skip-bad", ".", "out.h5")
    assert not (tmp_path / "runs").exists()
    spkv(*EXTRACT, "--skip-bad", "--allow-commands", ".", "out.h5")
    archive = open_archive(tmp_path / "out.h5")
    cuts = [samples[4000:16_000], samples[16_000:], samples[16_000:]]
    for frames, cut in zip(archive.read(), cuts, strict=True):
        np.testing.assert_array_equal(frames, features_of(cut))
    assert "lasts 4 s, but its segment is 2 to 5 s" in archive.skipped["s4"]
    assert (tmp_path / "runs").read_text() == "\n"


@pytest.mark.parametrize(
    ("wav_scp", "options", "message"),
    [
        ("", [], "wav.scp is empty"),
        ("a 0.wav\nb 1.wav\na 2.wav", [], "line 3: 'a' is already on line 1"),
        ("a 0.wav", ["--utts=data/wav.scp"], "none of the 5 ids in data/wav.scp ('r0', ...)"),
        ("a absent.wav", ["--skip-bad"], "none of the 1 recordings is usable"),
        ("a cat absent | cat |", ["--allow-commands"], "exited with status 1"),
        ("a 0.wav", ["--high-freq=5000"], "a band below 4000 Hz"),
    ],
)
def test_bad_lists_and_options_are_refused(spkv, tmp_path, entries, wav_scp, options, message):
    (tmp_path / "wav.scp").write_text(wav_scp)
    assert message in spkv.fails(*EXTRACT, *options, ".", "out.h5")
    assert not list(tmp_path.glob("*out.h5*"))
