"""A corpus and sizes just large enough for the real chains."""

import shutil

from tests.support import ROOT, write_list

SIZES = {
    "ubm-gft": ["--num-gauss=8", "--num-iters=1"],
    "ubm-ivector": ["--num-gauss=8", "--num-iters=1"],
    "ivector": ["--rank=6", "--num-iters=2"],
    "plda": [],
}


def make_corpus(spkv, name="data"):
    sizes = ("--train-speakers=16", "--train-recordings=3", "--train-seconds=2")
    trials = ("--eval-speakers=6", "--enroll-seconds=2", "--test-recordings=2", "--test-seconds=2")
    spkv("synthesize-voices", *sizes, *trials, name)
    for conf, lines in SIZES.items():
        write_list(spkv.folder / f"tiny conf/{conf}.conf", [[line] for line in lines])


def copy_recipes(folder):
    for name in ("recipes", "conf"):
        shutil.copytree(ROOT / name, folder / name)
