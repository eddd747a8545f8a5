from spkv.io.audio_batches import LONG_BYTES, MOST_BYTES, MOST_FILES, are_long, batch_sources
from spkv.io.wav_scp import AudioSource


def sizes(sources):
    batches = list(batch_sources(sources))
    assert [source for batch in batches for source in batch] == sources
    return list(map(len, batches))


def files(folder, count, size):
    paths = [folder / f"{size}-{n}" for n in range(count)]
    for path in paths:
        path.write_bytes(bytes(size))
    return list(map(str, paths))


def test_small_files_go_together_and_a_large_one_keeps_its_sides(tmp_path):
    assert sizes([]) == []
    assert sizes([*map(AudioSource, files(tmp_path, MOST_FILES + 1, 10))]) == [MOST_FILES, 1]
    large = files(tmp_path, 2, MOST_BYTES)
    assert sizes([AudioSource(path, side) for path in large for side in (0, 1)]) == [2, 2]


def test_one_long_file_is_shared_out_by_its_segments():
    segments = [AudioSource("a", None, start, start + 75) for start in range(0, 750, 75)]
    assert sizes(segments) == [4, 4, 2]


def test_nothing_waits_for_a_command():
    commands = [AudioSource(word, is_command=True) for word in "xxy"]
    assert sizes([AudioSource("a"), *commands, AudioSource("b")]) == [1, 2, 1, 1]


def test_a_list_is_long_by_its_bytes_unless_it_has_segments_or_commands(tmp_path):
    (tmp_path / "long").write_bytes(bytes(2 * LONG_BYTES))
    (tmp_path / "short").write_bytes(bytes(LONG_BYTES // 2))
    long, short = (AudioSource(str(tmp_path / name)) for name in ("long", "short"))
    assert are_long([long, short, short, short])
    assert not are_long([long, *[short] * 5])
    assert not are_long([long, AudioSource(long.location, end=3.0)])
    assert not are_long([long, AudioSource("cat long", is_command=True)])
