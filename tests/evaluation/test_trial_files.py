import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spkv.base.errors import UserError
from spkv.io import lists, tables
from spkv.io.scores import Scores, read_scores, write_scores
from spkv.io.trials import read_trials, write_trials
from tests.support import LINEAGE, write_list

LETTERS = st.characters(categories=["L", "N", "P", "S"])
# Also ids that differ only past the part that is packed into an array.
LONG_IDS = st.builds(lambda n, end: "x" * n + end, st.integers(120, 135), st.sampled_from("abx"))
IDS = st.text(LETTERS, min_size=1, max_size=20) | st.sampled_from(["0", "1", "007"]) | LONG_IDS
NUMBERS = st.floats(-1e30, 1e30)
ROWS = st.lists(
    st.tuples(IDS, IDS, NUMBERS, st.booleans()), min_size=1, max_size=25, unique_by=lambda r: r[:2]
)
BLANKS = st.text(" \t\u00a0", min_size=1, max_size=3)
LINE_ENDS = st.sampled_from(["\n", "\r\n", "\r", " \n\n", "\n\t\r\n"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lists")


def pairs(trials):
    return [tuple(trials.name(index).split(" ")) for index in range(len(trials))]


@given(ROWS, BLANKS, LINE_ENDS, st.sampled_from(["", "\ufeff"]), st.sampled_from([1, 22]))
def test_any_spacing_block_size_and_hash_collisions(folder, rows, blank, end, mark, hash_bits):
    text = mark + end.join(blank.join([m, t, repr(value)]) for m, t, value, _ in rows)
    (folder / "messy").write_bytes(text.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lists, "LONGEST_LINE", 350)
        patch.setattr(tables, "HASH_BITS", hash_bits)
        scores = read_scores(folder / "messy")
    assert pairs(scores.trials) == [row[:2] for row in rows]
    assert scores.trials.test_ids == list(dict.fromkeys(row[1] for row in rows))
    assert scores.values.tolist() == [row[2] for row in rows]


@given(ROWS, st.sampled_from(["scores.txt", "scores.h5"]))
def test_trials_and_scores_round_trip(folder, rows, name):
    write_list(folder / "trials", [(m, t, "TGT" if label else "imp") for m, t, _, label in rows])
    write_trials(folder / "again", read_trials(folder / "trials"))
    trials = read_trials(folder / "again")
    assert pairs(trials) == [row[:2] for row in rows]
    assert trials.is_target.tolist() == [row[3] for row in rows]
    values = np.array([row[2] for row in rows])
    write_scores(folder / name, Scores(trials, values, "key", frozenset(rows[0][:1])), LINEAGE)
    scores = read_scores(folder / name)
    assert (pairs(scores.trials), scores.system) == (pairs(trials), "key")
    assert scores.values == pytest.approx(values, rel=1e-7)
    assert scores.is_fallback.tolist() == [row[0] == rows[0][0] for row in rows]


@given(st.data())
def test_locate_and_take_agree_with_plain_lists(folder, data):
    some = st.lists(st.tuples(*[st.sampled_from("abcd")] * 2), min_size=1, unique=True)
    have, want = data.draw(some), data.draw(some)
    ours, theirs = (read_trials(write_list(folder / "list", rows)) for rows in (have, want))
    assert ours.locate(theirs).tolist() == [have.index(p) if p in have else -1 for p in want]
    part = ours.take(slice(1, None, 2))
    assert pairs(part) == have[1::2]
    assert sorted(part.model_ids) == sorted({model for model, _ in have[1::2]})


@given(st.text("ab01.-e \t\r\n\0é", max_size=40).map(str.encode) | st.binary(max_size=40))
def test_any_bytes_are_read_or_refused(folder, content):
    (folder / "any").write_bytes(content)
    for read in read_trials, lambda path: read_scores(path).trials:
        try:
            assert len(read(folder / "any")) > 0
        except UserError as error:
            assert "any" in str(error)


def test_an_error_in_a_later_block_has_its_line(tmp_path):
    rows = [(f"model{index}", "test", 0.5) for index in range(90_000)]
    with pytest.raises(UserError, match="line 90002: expected 'model test score'"):
        read_scores(write_list(tmp_path / "scores", [*rows, (), ("a", "b")]))


def test_an_edited_file_loses_its_header(tmp_path):
    trials = read_trials(write_list(tmp_path / "trials", [("a", "b")]))
    write_scores(tmp_path / "scores", Scores(trials, np.ones(1), "key"), LINEAGE)
    (tmp_path / "scores").write_text("a b 2\n")
    assert read_scores(tmp_path / "scores").system == ""


def test_nan_is_never_written_and_damage_is_named(tmp_path):
    trials, path = read_trials(write_list(tmp_path / "trials", [("a", "b")])), tmp_path / "s.h5"
    with pytest.raises(UserError, match="'a b'"):
        write_scores(path, Scores(trials, np.full(1, np.nan)), LINEAGE)
    assert not path.exists()
    write_scores(path, Scores(trials, np.ones(1)), LINEAGE)
    with h5py.File(path, "r+") as file:
        file["tests"][0] = 5
    with pytest.raises(UserError, match="damaged"):
        read_scores(path)
