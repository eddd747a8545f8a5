"""Lists and configurations give the same result however they were typed or saved."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spkv.base.errors import UserError
from spkv.io import lists
from spkv.io.config import read_config
from tests.io.strategies import IDS, untidy


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("lists") / "list"


@given(st.dictionaries(IDS, IDS, min_size=1), st.data())
def test_maps_in_any_form(path, entries, data):
    path.write_bytes(data.draw(untidy(entries.items())))
    assert lists.read_map(path, "recording speaker") == entries
    assert sorted(lists.read_ids(path)) == sorted(entries)


@given(st.dictionaries(IDS, st.lists(IDS, min_size=1, unique=True), min_size=1), st.data())
def test_groups_in_any_form(path, groups, data):
    path.write_bytes(data.draw(untidy([[name, *members] for name, members in groups.items()])))
    assert lists.read_groups(path) == groups


@given(st.dictionaries(IDS, IDS, min_size=1))
def test_what_is_written_is_read(path, entries):
    lists.write_rows(path, entries.items())
    assert lists.read_map(path, "recording speaker") == entries


@given(st.dictionaries(IDS, IDS, min_size=1), st.data())
def test_a_repeated_id_is_refused(path, entries, data):
    repeated = data.draw(st.sampled_from(list(entries)))
    path.write_bytes(data.draw(untidy([*entries.items(), (repeated, "x")])))
    with pytest.raises(UserError, match="already on line"):
        lists.read_map(path, "recording speaker")


@given(st.lists(st.text("ab ", max_size=8), max_size=20), st.sampled_from(["\n", "\r\n", "\r"]))
def test_lines_keep_their_numbers_across_blocks(path, lines, ending):
    path.write_bytes(ending.join(lines).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lists, "LONGEST_LINE", 8)
        found = list(lists.read_lines(path))
    assert found == [(n, line.strip()) for n, line in enumerate(lines, 1) if line.strip()]


def test_files_with_byte_order_marks_can_be_concatenated(path):
    path.write_bytes("a x\n".encode("utf-8-sig") + "b y\n".encode("utf-8-sig"))
    assert lists.read_map(path, "recording speaker") == {"a": "x", "b": "y"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a,x\nb,y\n", "line 1: expected 'recording speaker' parted by blanks"),
        (b"a x\nb Ann Lee\n", "line 2"),
        ("a x\n".encode("utf-16"), "save it as UTF-8"),
        ("é x\n".encode("latin-1"), "save it as UTF-8"),
        (b" \n\n", "0 entries"),
    ],
)
def test_refusals_name_the_cause(path, content, words):
    path.write_bytes(content)
    with pytest.raises(UserError, match=words):
        lists.read_map(path, "recording speaker")


NAMES = st.sampled_from(["num-gauss", "seed", "low-freq"])
VALUES = st.from_regex(r"-?[0-9a-z./]+( [a-z]+)?", fullmatch=True)
LINES = [
    "--{name}={value}",
    "  --{name} = {value}\t",
    "--{name} {value}",
    '--{name}="{value}" # a comment, with --seed=1',
    "# --seed=2\n\n--{name}='{value}'",
]


@given(st.lists(st.tuples(NAMES, VALUES)), st.sampled_from(["\n", "\r\n"]), st.data())
def test_configurations_in_any_form(path, settings, ending, data):
    spell = st.sampled_from([str, str.upper, lambda name: name.replace("-", "_")])
    lines = [
        data.draw(st.sampled_from(LINES)).format(name=data.draw(spell)(name), value=value)
        for name, value in settings
    ]
    path.write_bytes(ending.join(lines).encode(data.draw(st.sampled_from(["utf-8", "utf-8-sig"]))))
    assert read_config(path, ["num-gauss", "seed", "low-freq"]) == settings


@pytest.mark.parametrize(
    ("line", "value"),
    [("--x", "true"), ("--x=8#hz", "8"), ('--x="take #2" # kept', "take #2"), ("--x=1 \\", "1")],
)
def test_flags_comments_and_quotes(path, line, value):
    path.write_text(line)
    assert read_config(path, ["x"]) == [("x", value)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--sed=1", "did you mean --seed"),
        ("seed=1", "expected --name=value"),
        ("--seed=1 --seed=2", "one option a line"),
    ],
)
def test_bad_configuration_lines(path, line, words):
    path.write_text(f"\n{line}")
    with pytest.raises(UserError, match=f"line 2: .*{words}"):
        read_config(path, ["seed"])
