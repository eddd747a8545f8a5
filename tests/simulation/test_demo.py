import csv
import subprocess

from tests.support import ENVIRONMENT, ROOT, write_list

SMALLER = ["--train-speakers=48", "--eval-speakers=20", "--enroll-recordings=1"]


def test_the_demo_is_labelled_and_channel_compensation_helps_in_it(tmp_path):
    write_list(tmp_path / "conf/voices.conf", [[option] for option in SMALLER])
    command = [ROOT / "recipes/demo/run.sh", "--systems=gft", "--conf=conf"]
    result = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    exp = tmp_path / "exp/demo"
    assert "Synthetic voices" in result.stdout
    assert "Synthetic voices" in (exp / "report.html").read_text()
    assert list(exp.glob("plots/det*.pdf"))
    rows = csv.DictReader((exp / "results.tsv").read_text().splitlines(), delimiter="\t")
    eer = {row["system"]: float(row["eer_percent"]) for row in rows}
    assert 1 < eer["feature-map"] < 0.85 * eer["gmm-ubm"] < 35
    assert 1 < eer["gft-512"] < 0.85 * eer["gmm-ubm"]
