import subprocess

from spkv.io.scores import read_scores
from spkv.io.trials import read_trials
from tests.support import ENVIRONMENT, ROOT, write_list

NAMES = ("best", "gft-tuned", "fishervoice-tuned")


def test_best_scores_unlabelled_trials_and_can_be_verified_with(spkv, tmp_path):
    sizes = ("--train-speakers=24", "--train-recordings=4", "--train-seconds=3")
    spkv("synthesize-voices", *sizes, "--eval-speakers=8", "--enroll-seconds=4", "data")
    key = (tmp_path / "data/trials").rename(tmp_path / "key")
    trials = read_trials(key)
    write_list(tmp_path / "data/trials", [[trials.name(n)] for n in range(len(trials))])
    for labels in "test/utt2spk", "test/spk2gender", "enroll/model2spk":
        (tmp_path / "data" / labels).unlink(missing_ok=True)
    options = ["--systems=best", f"--conf={ROOT}/conf/demo"]
    command = [ROOT / "recipes/custom/run.sh", *options, "data", "exp"]
    run = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

    for name in NAMES:
        scores = read_scores(tmp_path / f"exp/scores/{name}.txt").values
        targets, others = scores[trials.is_target], scores[~trials.is_target]
        assert targets.mean() > others.mean() + others.std(), name

    spkv("train-fusion", "key", "exp/scores/best.txt", "exp/calibration.h5")
    audio = sorted((tmp_path / "data/audio").rglob("*.wav"))
    same, different = (
        float(spkv("verify", "--gender=f", "exp/calibration.h5", audio[0], other).stdout)
        for other in (audio[0], audio[-1])
    )
    assert same > 0 > different
