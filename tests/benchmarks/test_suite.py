import json
import subprocess
import sys

from tests.benchmarks import tables
from tests.support import ENVIRONMENT, ROOT


def test_a_tiny_row_is_measured_judged_and_saved(tmp_path):
    command = [sys.executable, "-m", "tests.benchmarks", "--only=em-pass/main", "--scale=0.01"]
    command += ["--no-warm-up", "--work", tmp_path]
    result = subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "synthetic voices" in result.stdout
    row = json.loads((tmp_path / "results.json").read_text())["rows"]["em-pass/main"]
    assert row["jobs"][0]["peers"]["scikit-learn, float32"]["1"]["cpu"] > 0
    assert 0 < row["conditions"][-1]["value"] < 1e-3


def test_a_target_is_passed_only_against_a_peer_that_ran():
    def timing(cpu):
        return {"1": {"cpu": cpu, "wall": 1, "peak_mb": 1}}

    peers = {"slow": timing(2.1), "fast": timing(1.9), "absent": {}}
    job = {"name": "job", "target": 2, "ours": timing(1), "peers": peers}
    assert [line[-1] for line in tables.comparisons("", job)] == ["pass", "**miss**", "no peer"]
