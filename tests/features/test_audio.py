"""Decoding audio, and the forms of wav.scp and segments."""

import io
import struct
import sys

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from spkv.base.errors import UserError
from spkv.io import audio
from spkv.io.audio import read_audio
from spkv.io.audio_decoder import forget_decoded
from spkv.io.wav_scp import AudioSource, digest_sources, parse_source, read_sources
from tests.features.signals import RATE, bursts, save_audio, save_data, scaled

STEREO = scaled(np.stack([bursts(1, 4), bursts(2, 4)], axis=1))
FORMATS = [
    *(("WAV", subtype, "FILE") for subtype in ("PCM_16", "PCM_24", "FLOAT", "ULAW")),
    *(("NIST", subtype, "FILE") for subtype in ("ULAW", "ALAW")),
    *(("NIST", "PCM_16", order) for order in ("LITTLE", "BIG")),
    *((name, "PCM_16", "FILE") for name in ("WAVEX", "FLAC", "AIFF", "AU", "RF64", "W64")),
    ("OGG", "VORBIS", "FILE"),
    ("OGG", "OPUS", "FILE"),
    ("MP3", "MPEG_LAYER_III", "FILE"),
]


def encoded(name, subtype, order="FILE", samples=STEREO):
    stream = save_audio(io.BytesIO(), samples, format=name, subtype=subtype, endian=order)
    return stream.getvalue()


def side_b(path, content, **times):
    path.write_bytes(content)
    return read_audio(AudioSource(str(path), 1, **times)).samples


@pytest.mark.parametrize("form", FORMATS, ids="-".join)
def test_each_format_decodes_in_blocks_as_it_does_whole(tmp_path, monkeypatch, form):
    monkeypatch.setattr(audio, "BLOCK_SAMPLES", 10_000)
    content = encoded(*form)
    expected = soundfile.read(io.BytesIO(content), dtype="float32")[0][:, 1]
    assert np.corrcoef(expected, STEREO[:, 1])[0, 1] > 0.9
    tolerance = 1e-6 if form[0] == "MP3" else 0
    np.testing.assert_allclose(side_b(tmp_path / "a", content), expected, atol=tolerance)
    segment = side_b(tmp_path / "a", content, start=2.5, end=3.5)
    tolerance = 1e-2 if form[1] == "OPUS" else tolerance  # it only converges after a seek
    np.testing.assert_allclose(segment, expected[20_000:28_000], atol=tolerance)


@pytest.mark.parametrize("kept", [0.5, 0.99])
@pytest.mark.parametrize("form", FORMATS, ids="-".join)
def test_a_truncated_file_is_an_error(tmp_path, form, kept):
    content = encoded(*form)
    with pytest.raises(UserError, match="cut short"):
        side_b(tmp_path / "a", content[: int(kept * len(content))])


@given(form=st.sampled_from(FORMATS[:10]), place=st.integers(0, 140), byte=st.integers(0, 255))
def test_a_damaged_header_is_read_or_refused_in_words(tmp_path_factory, form, place, byte):
    content = bytearray(encoded(*form, samples=STEREO[:2000]))
    content[place] = byte
    path = tmp_path_factory.getbasetemp() / "damaged"
    try:
        assert side_b(path, content).dtype == np.float32
    except UserError as error:
        assert str(error).startswith(f"{path}: ")


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_streamed_wav_is_read_to_its_end(tmp_path, length):
    content = bytearray(encoded("WAV", "PCM_16"))
    content[4:8] = content[40:44] = struct.pack("<I", length)
    np.testing.assert_array_equal(side_b(tmp_path / "a.wav", content), STEREO[:, 1])


def test_an_mp3_is_read_whole_with_tags_joined_or_with_no_stated_length(tmp_path):
    path, content = tmp_path / "a.mp3", encoded("MP3", "MPEG_LAYER_III")
    tagged = b"ID3\3\0\0\0\0\1\0" + bytes(128) + content + b"TAG" + bytes(125)
    np.testing.assert_array_equal(side_b(path, tagged), side_b(path, content))
    assert len(side_b(path, content + content)) >= 2 * len(STEREO)
    unstated = content.replace(b"Xing", b"none", 1)
    assert unstated != content
    assert 0 <= len(side_b(path, unstated)) - len(STEREO) < 3000
    with pytest.raises(UserError, match="cut short"):
        side_b(path, unstated[:-10])


def test_a_sphere_file_may_have_a_long_header_and_trailing_bytes(tmp_path):
    content = encoded("NIST", "ULAW")
    longer = content[:1024].replace(b"1024", b"2048") + bytes(1024) + content[1024:] + b"extra"
    path = tmp_path / "a.sph"
    np.testing.assert_array_equal(side_b(path, longer), side_b(path, content))


def test_nists_own_sphere_files_decode_as_sph2pipe_decodes_them(test_data):
    folder = test_data / "nist/sphere"
    paths = [*folder.glob("*.sph"), *folder.glob("uncompressed/*.sph")]
    assert len(paths) == 13
    for path in paths:
        stem = path.stem + ("_shn" if path.parent != folder else "")
        expected, _ = soundfile.read(folder / f"expected/{stem}.wav", always_2d=True)
        for channel, samples in enumerate(expected.T):
            np.testing.assert_array_equal(read_audio(AudioSource(str(path), channel))[0], samples)


def test_truncated_shorten_is_an_error(test_data, tmp_path):
    content = (test_data / "nist/sphere/123_2ulaw_shn.sph").read_bytes()
    with pytest.raises(UserError, match="cut short"):
        side_b(tmp_path / "a.sph", content[:9000])


def test_shorten_without_its_decoder_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "desphere", None)
    content = encoded("NIST", "ULAW").replace(b"-s4 ulaw", b"-s27 ulaw,embedded-shorten-v2.00")
    with pytest.raises(UserError, match="pip install desphere"):
        side_b(tmp_path / "a.sph", content)


def test_resampling_in_blocks_equals_resampling_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(audio, "BLOCK_SAMPLES", 10_000)
    samples = bursts(rate=44100)
    found = read_audio(AudioSource(str(save_audio(tmp_path / "a.wav", samples, 44100))), RATE)
    assert (found.rate, found.stored_rate) == (RATE, 44100)
    np.testing.assert_allclose(
        found.samples, soxr.resample(scaled(samples), 44100, RATE), atol=1e-6
    )


def test_a_command_runs_only_when_allowed_and_sees_changed_files(tmp_path):
    path = tmp_path / "a b.wav"
    source = parse_source(f"cat '{path}' |")
    with pytest.raises(UserError, match="--allow-commands"):
        read_audio(source)
    for seconds in (1, 2):
        save_audio(path, bursts(seconds=seconds))
        assert len(read_audio(source, allow_commands=True).samples) == seconds * RATE
    forget_decoded()


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("my calls/a.sph:b", AudioSource("my calls/a.sph", 1)),
        ('"my calls/a.wav"', AudioSource("my calls/a.wav")),
        ("a.wav:12", AudioSource("a.wav:12")),
        ("/kaldi/tools/sph2pipe -f wav -p -c 2 /ldc/a.sph |", AudioSource("/ldc/a.sph", 1)),
        ("sph2pipe -c1 -t 1.5:4 -f rif 'a (1).sph'|", AudioSource("a (1).sph", 0, 1.5, 4)),
    ],
)
def test_entries_are_understood(entry, expected):
    assert parse_source(entry) == expected


@pytest.mark.parametrize(
    "command",
    [
        "sph2pipe -f wav a.sph | sox - -t wav - speed 0.9",
        "sph2pipe -f wav $DISC/a.sph",
        "sph2pipe -f wav -u a.sph",
        "my-sph2pipe -f wav a.sph",
    ],
)
def test_anything_beyond_a_plain_sph2pipe_call_is_a_command(command):
    assert parse_source(command + " |") == AudioSource(command, is_command=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("s a 1", "line 1: expected 'segment recording start end'"),
        ("s a 1,5 2", "line 1: expected 'segment recording start end'"),
        ("s a 2 1", "0 <= start < end"),
        ("s a nan 1", "0 <= start < end"),
        ("s b 0 1", r"1 recordings \('b'\) are not among the 1 in wav.scp \('a'\)"),
    ],
)
def test_bad_segments_are_refused(tmp_path, line, message):
    (save_data(tmp_path, {"a": "a.wav"}) / "segments").write_text(line)
    with pytest.raises(UserError, match=message):
        read_sources(tmp_path)


def test_the_digest_follows_audio_and_segments_but_not_labels(tmp_path):
    path = save_audio(tmp_path / "a.wav", bursts())
    first = digest_sources(save_data(tmp_path, {"a": path}))
    (tmp_path / "utt2spk").write_text("a alice")
    assert digest_sources(tmp_path) == first
    save_audio(path, bursts(seconds=3))
    second = digest_sources(tmp_path)
    (tmp_path / "segments").write_text("a a 0 1")
    assert len({first, second, digest_sources(tmp_path)}) == 3
