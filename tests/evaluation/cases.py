"""Scores with a known truth, and the metrics as slow, literal formulas."""

from fractions import Fraction
from itertools import pairwise, product
from math import exp, inf, log2

import numpy as np

from spkv.evaluation.speakers import Speakers
from tests.support import write_list


def operating_points(targets, nontargets):
    return [
        (
            Fraction(sum(score < threshold for score in targets), len(targets)),
            Fraction(sum(score >= threshold for score in nontargets), len(nontargets)),
        )
        for threshold in [*sorted({*targets, *nontargets}), inf]
    ]


def literal_hull_eer(targets, nontargets):
    """The lowest equal error rate that tossing a coin between two thresholds can give."""
    rates = []
    for (miss, alarm), (miss2, alarm2) in product(operating_points(targets, nontargets), repeat=2):
        if miss <= alarm and miss2 > alarm2:
            chance = (alarm - miss) / (alarm - miss + miss2 - alarm2)
            rates.append(miss + chance * (miss2 - miss))
    return float(min(rates))


def literal_cllr(targets, nontargets):
    misses = sum(log2(1 + exp(-score)) for score in targets) / len(targets)
    return (misses + sum(log2(1 + exp(score)) for score in nontargets) / len(nontargets)) / 2


def literal_min_cllr(targets, nontargets):
    """Pool adjacent violators, starting from one pool for each distinct score."""
    pools = [(targets.count(s), nontargets.count(s)) for s in sorted({*targets, *nontargets})]
    while violations := [
        index for index, (a, b) in enumerate(pairwise(pools)) if a[0] * sum(b) > b[0] * sum(a)
    ]:
        at = violations[0]
        pools[at : at + 2] = [(pools[at][0] + pools[at + 1][0], pools[at][1] + pools[at + 1][1])]
    total = 0.0
    for hits, others in (pool for pool in pools if all(pool)):
        ratio = (hits / len(targets)) / (others / len(nontargets))
        total += hits / len(targets) * log2(1 + 1 / ratio)
        total += others / len(nontargets) * log2(1 + ratio)
    return total / 2


def crossed_trials(rng, people, models=2, tests=3, separation=2.5, quirk=0.5):
    """Every model against every test. Each person moves their scores, on either side.

    Both classes are Gaussian with variance 1 + 2 quirk², which fixes the true EER.
    """
    model_rows, test_rows = np.indices((people * models, people * tests)).reshape(2, -1)
    a, b = (model_rows // models).astype(np.int32), (test_rows // tests).astype(np.int32)
    as_model, as_test = rng.normal(0, quirk, (2, people))
    scores = rng.normal(size=len(a)) + as_model[a] + as_test[b] + separation * (a == b)
    names = [(f"m{m}", f"t{t}") for m, t in zip(model_rows, test_rows, strict=True)]
    return names, scores, a == b, Speakers(a, b, people)


def write_scores(path, names, values):
    return write_list(path, [(*name, value) for name, value in zip(names, values, strict=True)])


def write_task(folder, names, is_target, speakers):
    """DATA as recipes have it, with odd people male, and two channels; also plain speaker maps."""
    write_scores(folder / "trials", names, np.where(is_target, "target", "nontarget"))
    sides = ("enroll", "model2spk", speakers.models), ("test", "test2spk", speakers.tests)
    for column, (part, map_name, people) in enumerate(sides):
        person_of = {name[column]: person for name, person in zip(names, people, strict=True)}
        rows = [(name, f"p{person}") for name, person in person_of.items()]
        write_list(folder / map_name, rows)
        write_list(folder / part / "utt2spk", rows)
        write_list(folder / part / "wav.scp", [(name, f"{name}.wav") for name in person_of])
        genders = {f"p{person}": "fm"[person % 2] for person in person_of.values()}
        write_list(folder / part / "spk2gender", genders.items())
        channels = [(name, ("cell", "land")[int(name[1:]) % 2]) for name in person_of]
        write_list(folder / part / "utt2channel", channels)


def read_values(path):
    return np.array([float(line.split()[2]) for line in path.read_text().splitlines()])
