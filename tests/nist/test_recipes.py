"""The three recipes, from miniature releases to their tables."""

import csv
import shlex
import subprocess
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from spkv.cli.main import load_stage
from spkv.io.datadir import read_datadir
from spkv.io.front_end import read_front_end
from tests.nist import releases
from tests.nist.releases import Studio, people
from tests.nist.test_importers import rows, true_speakers
from tests.support import ENVIRONMENT, ROOT, write_list

# As in the real corpora, each year shares people with the year before.
SPEAKERS = {
    "sre04": people(1000, 5),
    "sre05": people(1008, 5),
    "sre06": people(1016, 5),
    "sre08": people(1024, 4),
}
IMPOSTOR = "1020"  # of SRE06; in SRE08 he has tests and no model
SWITCHBOARD = {"swb2-phase2": "phase2", "swb2-phase3": "phase3", "swb-cell2": "cell2"}
ALL_CORPORA = [*SPEAKERS, *SWITCHBOARD]
TINY = {
    **{f"ubm-{chain}": ["--num-gauss=16"] for chain in ("gft", "fishervoice", "ivector")},
    "jfa": ["--voice-rank=10", "--channel-rank=4", "--num-iters=2"],
    "fishervoice": ["--num-slices=2", "--pca-dim=9", "--within-dim=8", "--between-dim=6"],
    "ivector": ["--rank=20", "--num-iters=1"],
    "plda": ["--projection=lda", "--dim=12"],
    "list-t-cohort": ["--num-speakers=5", "--max-per-speaker=1"],
}
GFT_SYSTEMS = {"gmm-ubm", "feature-map", "gft-32", "gft-512"}


def lay_out(root, studio):
    roots = {
        "sre04": releases.lay_out_sre04(root, studio, SPEAKERS["sre04"]),
        "sre05": releases.lay_out_sre05(root, studio, SPEAKERS["sre05"]),
        "sre06": releases.lay_out_sre06(root, studio, SPEAKERS["sre06"]),
        "sre08": releases.lay_out_sre08(root, studio, SPEAKERS["sre08"], IMPOSTOR),
    }
    for number, (name, part) in enumerate(SWITCHBOARD.items()):
        roots[name] = releases.lay_out_switchboard(root, studio, part, people(5000 + 4 * number, 3))
    return roots


@pytest.fixture(scope="module")
def studio():
    return Studio(seconds=5)


@pytest.fixture(scope="module")
def discs(tmp_path_factory, studio):
    """Each corpus's roots. Of SRE04's files one is speechless and one is cut short."""
    roots = lay_out(tmp_path_factory.mktemp("ldc") / "the discs", studio)
    training = next(roots["sre04"][0].rglob("train/data"))
    soundfile.write(training / "taab.sph", np.zeros(8000), 8000, "ULAW", format="NIST")
    (training / "taac.sph").write_bytes((training / "taac.sph").read_bytes()[:5000])
    return roots


def run(recipe, folder, discs, corpora, *options):
    for name, lines in TINY.items():
        write_list(folder / f"tiny/{name}.conf", ([line] for line in lines))
    roots = [word for corpus in corpora for root in discs[corpus] for word in (f"--{corpus}", root)]
    command = [ROOT / "recipes" / recipe / "run.sh", "--cmd", "local", "--nj", "1"]
    command += ["--conf", ROOT / "conf/demo", "--conf", "tiny", *roots, *options, "my exp"]
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)


def finished(recipe, folder, discs, studio, corpora, *options):
    """Run a recipe, check what all three promise, and return its table and its training PINs."""
    result = run(recipe, folder, discs, corpora, *options)
    assert result.returncode == 0, result.stderr
    exp = folder / "my exp"
    with (exp / "results.tsv").open() as stream:
        table = {row["system"]: row for row in csv.DictReader(stream, delimiter="\t")}
    trials = rows(exp / "data/trials")
    for system, row in table.items():
        assert int(row["targets"]) + int(row["nontargets"]) == len(trials)
        submitted = rows(exp / "submissions" / f"{system}.txt")
        assert [[r[4], "-".join(r[5:-2]), float(r[-1])] for r in submitted] == [
            [model, test, float(score)] for model, test, score in rows(exp / f"scores/{system}.txt")
        ]
    # Chance is 50%, and is what swapped sides or mislabelled trials would give.
    assert min(float(row["eer_percent"]) for row in table.values()) < 25
    parts = {name: read_datadir(exp / "data" / name) for name in ("train", "enroll", "test")}
    pins = {name: true_speakers(data, studio) for name, data in parts.items()}
    evaluated = {*SPEAKERS[recipe], *pins["enroll"].values(), *pins["test"].values()}
    assert evaluated.isdisjoint(pins["train"].values())
    return table, pins["train"]


def role(folder, name):
    return [row[0] for row in rows(folder / "my exp/data/lists" / name)]


def origins(names):
    """A segment's initial tells its corpus: t and x 2004, j and n 2005, k and o 2006."""
    return {name[:4] if name.startswith("sw_") else name[0] for name in names}


@pytest.mark.nist
def test_sre04_runs_every_chain(tmp_path, discs, studio):
    corpora = ["sre04", "sre05", "sre08", "swb-cell2"]
    table, pins = finished("sre04", tmp_path, discs, studio, corpora)
    assert table.keys() >= GFT_SYSTEMS | {"jfa", "fishervoice", "ivector-plda"}
    assert ("best" in table) == (ROOT / "recipes/chains/best.sh").exists()
    assert origins(pins) == {"j", "n", "t", "f", "sw_4"}
    assert "SRE08" in table["jfa"]["paper_source"] and "other trials" in table["jfa"]["notice"]
    assert len(rows(tmp_path / "my exp/submissions/jfa.txt")[0]) == 8


@pytest.mark.nist
def test_sre05_runs_the_gft_paper_and_a_rerun_redoes_nothing(tmp_path, discs, studio):
    table, pins = finished("sre05", tmp_path, discs, studio, ["sre04", "sre05"])
    assert table.keys() == GFT_SYSTEMS
    assert float(table["gft-512"]["paper_eer_percent"]) == 9.19
    assert origins(role(tmp_path, "ubm")) == {"t", "x"}
    assert len(set(pins.values())) == 8  # two of SRE04's ten are in SRE05

    def archives():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.h5")}

    before = archives()
    finished("sre05", tmp_path, discs, studio, ["sre04", "sre05"])
    assert archives() == before


@pytest.mark.nist
def test_sre08_gives_each_role_the_papers_corpora(tmp_path, discs, studio):
    table, pins = finished("sre08", tmp_path, discs, studio, ALL_CORPORA)
    assert len(table) == 9 + 4 + 4  # Table I, Figure 2 and Figure 3
    assert float(table["jfa+fishervoice+svm"]["paper_eer_percent"]) == 4.67
    assert (table["jfa"]["targets"], table["jfa"]["notice"]) == ("8", "")
    assert {releases.gender_of(pin) for pin in pins.values()} == {"m"}
    mixer = set("txjnko")
    assert origins(role(tmp_path, "ubm")) == set("txjn")
    assert origins(role(tmp_path, "voice")) == mixer | {"sw_2", "sw_3", "sw_4"}
    assert origins(role(tmp_path, "channel")) == mixer
    assert origins(role(tmp_path, "fishervoice")) <= mixer
    assert set(Counter(pins[name] for name in role(tmp_path, "fishervoice")).values()) == {8}
    assert origins(role(tmp_path, "t-cohort")) <= set("txjn")
    assert origins(role(tmp_path, "z-cohort")) <= {"k", "o", "sw_2", "sw_3"}
    t_speakers = {pins[name] for name in role(tmp_path, "t-cohort")}
    assert len(t_speakers) == 5
    for other in "z-cohort", "svm":
        assert t_speakers.isdisjoint(pins[name] for name in role(tmp_path, other))

    options = ["--gender", "f", "--condition", "1"]
    table, pins = finished("sre08", tmp_path, discs, studio, ["sre08", "sre04", "sre05"], *options)
    assert {releases.gender_of(pin) for pin in pins.values()} == {"f"}
    assert "condition 1, no sre06" in table["jfa"]["notice"]
    assert not (tmp_path / "my exp/data/lists/z-cohort").exists()


@pytest.mark.parametrize(
    ("recipe", "corpora", "options", "message"),
    [
        ("sre04", ["sre04"], [], "nothing to train on"),
        ("sre05", ["sre04"], [], "--sre05 DIR is needed"),
        ("sre05", ["sre04", "sre05", "sre06"], [], "unknown option --sre06"),
        ("sre08", ["sre08"], ["--sre04", "nowhere"], "'nowhere' is not a folder"),
        ("sre08", ["sre08", "sre04"], ["--sre04-key=absent.txt"], "'absent.txt' does not exist"),
        ("sre08", ["sre08", "sre04"], ["--condition", "9"], "'9' is not one of"),
        ("sre05", ["sre04", "sre05"], [], "cannot be read"),  # since the files are empty
    ],
)
def test_inputs_are_checked_before_any_long_work(tmp_path, recipe, corpora, options, message):
    result = run(recipe, tmp_path, lay_out(tmp_path, Studio()), corpora, *options)
    assert result.returncode == 1
    assert message in result.stderr
    assert not list(tmp_path.rglob("*.h5"))


def test_sre08s_front_end_is_the_papers_with_its_detector():
    usual, own = (
        read_front_end(ROOT / folder / "mfcc-fishervoice.conf") for folder in ("conf", "conf/sre08")
    )
    energy = {name: value for name, value in vars(usual).items() if name.startswith("vad_")}
    assert replace(own, **energy) == replace(usual, vad="amr")


def test_the_importers_examples_work(spkv, tmp_path):
    lay_out(tmp_path, Studio())
    for corpus in *SPEAKERS, "switchboard":
        _, *arguments = shlex.split(load_stage(f"import-{corpus}").example)
        spkv(*arguments)
        assert read_datadir(tmp_path / arguments[-1]).spk2gender
