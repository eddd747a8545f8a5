"""Miniature releases with synthetic voices, in the layouts and file formats of the real ones."""

import itertools
import string
import zlib

import numpy as np
import soundfile

from spkv.simulation.voices import Voice, speak

FOLDERS = {"m": "male", "f": "female"}
SRE04_HANDSETS = [("handset", "regular_phone"), ("headphone", "cellphone")]
SRE05_HANDSETS = [("hand", "STND"), ("head", "CELL")]
SRE06_HANDSETS = [("land", "hand"), ("cell", "head")]


def people(first_pin, per_gender):
    """PIN -> gender, which follows from the PIN, so that corpora can share people."""
    return {str(pin): gender_of(pin) for pin in range(first_pin, first_pin + 2 * per_gender)}


def gender_of(pin):
    return "mf"[int(pin) % 2]


def write_lines(path, rows, separator=" ", end="\r\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(separator.join(map(str, row)) + end for row in rows).encode())


class Studio:
    """Writes mu-law SPHERE files and remembers who speaks where. 0 seconds gives empty files."""

    def __init__(self, seconds=0):
        self.seconds = seconds
        self.speaker = {}  # (segment, side) -> PIN; the side of a mono file is ""
        self._letters = map("".join, itertools.product(string.ascii_lowercase, repeat=3))

    def name(self, initial):
        return initial + next(self._letters)

    def record(self, path, *pins):
        """One channel for each PIN. None is a silent channel."""
        path.parent.mkdir(parents=True, exist_ok=True)
        for side, pin in zip("ab" if len(pins) > 1 else [""], pins, strict=True):
            self.speaker[path.stem.lower(), side] = pin
        if not self.seconds:
            return path.touch()
        rng = np.random.default_rng(zlib.crc32(path.name.encode()))
        samples = np.zeros((int(8000 * self.seconds), len(pins)), np.float32)
        for channel, pin in enumerate(pins):
            if pin:
                voice = Voice.draw(gender_of(pin), np.random.default_rng(int(pin)))
                samples[:, channel] = speak(voice.at_sitting(rng), self.seconds, rng)
        return soundfile.write(path, samples, 8000, "ULAW", format="NIST")

    def side(self, folder, initial, pin):
        """A call with this person on one side, and on the other a stranger or nobody."""
        name = self.name(initial)
        side = "ab"[zlib.crc32(name.encode()) % 2]
        other = "9999" if name[-1] in "aeiou" else None
        self.record(folder / f"{name}.sph", *((pin, other) if side == "a" else (other, pin)))
        return name, side


def lay_out_sre04(root, studio, speakers, tests=2):
    """Each speaker has 8 training sides, the first of them also a 1side model."""
    disc, last_disc = root / "LDC2006S44/r93_1_1/sp04-01", root / "LDC2006S44/r93_6_1/sp04-06"
    lists, model_key, key, core, sides = {}, [], [], {}, {}
    numbers = itertools.count(int(min(speakers)) + 1)  # model ids look like other people's PINs
    for pin, gender in speakers.items():
        files = [f"{studio.name('t')}.sph" for _ in range(9)]
        for name in files:
            studio.record(disc / "train/data" / name, pin)
        conditions = {"1side": files[:1], "8sides": files[:8], "10sec": files[8:]}
        for (condition, members), code in zip(conditions.items(), ["1", "8", "10s"], strict=True):
            model = next(numbers)
            lists.setdefault((gender, condition), []).append((model, ",".join(members)))
            model_key.append((model, pin, "E", gender.upper(), code))
            core.setdefault(pin, model)
        for take, kind in enumerate(["1s"] * tests + ["10"]):
            studio.record(last_disc / f"test/data/{(name := studio.name('x'))}.sph", pin)
            handset = SRE04_HANDSETS[take % 2]
            key.append((name, "E", 10449, "B", kind, pin, gender.upper(), 320, "dial=E", *handset))
            if kind == "1s":
                sides[name] = gender
    key += [
        ("xzzz", "E", 1, x, "1c", min(speakers), "F", 320, "nontar", "-", "-") for x in ("X1", "X2")
    ]
    for (gender, condition), rows in lists.items():
        write_lines(last_disc / f"train/{FOLDERS[gender]}/{condition}.trn", rows)
    index = [(core[p], g, name) for p, g in speakers.items() for name in sides if sides[name] == g]
    write_lines(last_disc / "trials/1side-1side.ndx", index)
    write_lines(root / "sre04_key/sre04_key-v2.txt", key, end="\n")
    write_lines(root / "sre04_key/model_speaker-map-v2.txt", model_key, end="\n")
    return [root / "LDC2006S44", root / "sre04_key"]


def _four_wire_training(folder, audio, studio, speakers, initial, model_initial):
    """Writes the lists of 2005 or 2006; returns (model, condition, PIN, files) for each model."""
    models, numbers = [], itertools.count(7001)
    for pin in speakers:
        sides = [studio.side(audio, initial, pin) for _ in range(9)]
        files = [f"{name}.sph:{side.upper()}" for name, side in sides]
        summed = [f"{name}s.sph" for name, _ in sides[:3]]
        conditions = {
            "1conv4w": files[:1],
            "8conv4w": files[:8],
            "10sec4w": files[8:],
            "3conv2w": summed,
        }
        for condition, members in conditions.items():
            models.append((f"{model_initial}{next(numbers)}", condition, pin, ",".join(members)))
    for gender, condition in itertools.product(FOLDERS, conditions):
        rows = [(m, f) for m, c, pin, f in models if c == condition and speakers[pin] == gender]
        write_lines(folder / FOLDERS[gender] / f"{condition}.trn", rows)
    return models


def lay_out_sre05(root, studio, speakers, tests=2):
    """The error lists withdraw the last core model, the last test segment and the first trial."""
    train, test = root / "LDC2011S01/data", root / "LDC2011S04/data"
    models = _four_wire_training(train, train / "speech", studio, speakers, "j", "M")
    key, sides = [], {}
    for pin, gender in speakers.items():
        for take in range(tests + 1):  # the last is an excerpt, which the core index lacks
            name, side = studio.side(test / "speech", "n", pin)
            if take < tests:
                sides[name, side] = gender
            (microphone, phone), enrolled = (
                SRE05_HANDSETS[take % 2],
                SRE05_HANDSETS[int(pin) // 2 % 2],
            )
            source = (
                name,
                "ENG",
                22875,
                side,
                pin,
                f"{name}.sph",
                "xx",
                gender,
                1,
                "ENG",
                "LDC",
                "USE",
            )
            handsets = ("TST", microphone, 12, phone, "MOD", enrolled[0], 3, enrolled[1])
            key += [(m, *source, *handsets) for m, _, owner, _ in models if owner == pin]
    core = {model: speakers[pin] for model, condition, pin, _ in models if condition == "1conv4w"}
    index = [
        (model, gender.upper(), name, side.upper())
        for model, gender in core.items()
        for name, side in sides
        if sides[name, side] == gender
    ]
    write_lines(test / "trials/1conv4w-1conv4w-v2.ndx", index)
    write_lines(root / "sre05_key/sre05-key-v7b.txt", key, end="\n")
    write_lines(root / "sre05_key/model-errors-v0.txt", [["# corrupt"], [index[-1][0]]])
    errors = [(index[-1][2], *["M0000"] * 5), (index[0][2], "x", "x", index[0][0], "x", "x")]
    write_lines(root / "sre05_key/testseg-error-v1.txt", errors)
    return [root / "LDC2011S01", root / "LDC2011S04", root / "sre05_key"]


def lay_out_sre06(root, studio, speakers, tests=2):
    """The key calls the first trial bad."""
    train, parts = root / "LDC2011S09/data/train", [root / "LDC2011S10", root / "LDC2012S01"]
    models = _four_wire_training(train, train / "data", studio, speakers, "k", "T")
    model_key = [
        (model.lower(), condition, pin, speakers[pin], "eng", files.lower(), "use")
        + (SRE06_HANDSETS[int(pin) // 2 % 2] if condition == "1conv4w" else ("mix", "mix"))
        + (56,)
        for model, condition, pin, files in models
    ]
    key, index = [], []
    for (pin, gender), take in itertools.product(speakers.items(), range(tests + 1)):
        kind, room = ("1conv4w", "xx") if take < tests else ("1convmic", "c3")
        name, side = studio.side(parts[take % 2] / "data", "o" if take < tests else "p", pin)
        for model, condition, owner, _ in models:
            if condition == "1conv4w" and speakers[owner] == gender:
                answer = "bad" if not key else "target" if owner == pin else "nontarget"
                source = (name, kind, 3124, "20060127_165852_3124.sph", pin, gender, side, "eng")
                handset = SRE06_HANDSETS[take % 2]
                key.append((*source, "mixer3", model.lower(), room, *handset, 9, "-", answer))
                index += [(model, gender, name, side.upper())] * (take < tests)
    write_lines(parts[0] / "trials/1conv4w-1conv4w.ndx", index)
    write_lines(root / "sre06_key/sre06_model_key_v9.txt", model_key, "  ")
    write_lines(root / "sre06_key/sre06_test_seg_key_v11.txt", key)
    return [root / "LDC2011S09", *parts, root / "sre06_key"]


def lay_out_sre08(root, studio, speakers, impostor, tests=2):
    """`impostor` has tests but no model. Of each speaker's calls, the first is telephone in both
    and yet outside condition 6 for its own speaker, as many real target trials are."""
    train, test = root / "LDC2011S05/data/train", root / "LDC2011S08/data"
    models, segments, sides = [], [], []
    for pin in speakers:
        name, side = studio.side(train / "data/short2", "tt", pin)
        models.append(
            (10000 + len(models), speakers[pin], f"{name}:{side}", pin, "phonecall", "phn")
        )
        studio.record(train / f"data/short2/{(name := studio.name('tt'))}.sph", pin, None)
        models.append((10000 + len(models), speakers[pin], f"{name}:a", pin, "interview", "mic-12"))
    for pin, take in itertools.product([*speakers, impostor], range(tests + 2)):
        if take <= tests:
            name, side = studio.side(test / "test/data/short3", "ff", pin)
            talkers = " ".join(f"{pin if s == side else 'N/A'}:phn:USE" for s in "ab")
        else:
            name, side, talkers = studio.name("ff"), "a", f"{pin}:mic-07:USE"
            studio.record(test / f"test/data/short3/{name}.sph", pin, None)
        speech = "phonecall" if take <= tests else "interview"
        segments.append((name, "short3", "-", speech, "ENG", talkers))
        sides.append((name, side, pin, speech, take))
    trials = []
    for (model, gender, _, owner, kind, _), (name, side, pin, speech, take) in itertools.product(
        models, sides
    ):
        if gender == gender_of(pin) and (kind, speech) != ("phonecall", "interview"):
            if kind == "interview":
                holds = (1, 3) if speech == "interview" else (4,)
            else:
                holds = () if owner == pin and take == 0 else (6, 7)
            flags = ("Y" if number in holds else "N" for number in range(1, 9))
            trials.append((model, name, side, "target" if owner == pin else "nontarget", *flags))
    for gender, folder in FOLDERS.items():
        rows = [(m[0], f"{m[2][:-2]}.sph:{m[2][-1].upper()}") for m in models if m[1] == gender]
        write_lines(train / folder / "short2.trn", rows)
    keys = test / "keys/NIST_SRE08_KEYS.v0.1"
    tables = {
        "trial-keys/NIST_SRE08_short2-short3.trial.key": [
            ["model_id,test_id,channel,trial_status", *(f"is_{n}" for n in range(1, 9))],
            *trials,
        ],
        "model-keys/NIST_SRE08_short2.model.key": [
            [
                "model_id,sex,segment_id:channel,speaker_id,speech_type,channel_type,language",
                "speaker_native_language",
            ],
            *((*model, "ENG", "USE") for model in models),
        ],
        "segment-keys/test/NIST_SRE08_short3.test.segment.key": [["a,header,line"], *segments],
    }
    for name, rows in tables.items():
        write_lines(keys / name, rows, ",", "\n")
    return [root / "LDC2011S05", root / "LDC2011S08"]


def lay_out_switchboard(root, studio, part, speakers):
    """Phase 2 as on its CDs, in upper case. Each speaker has two calls on each side."""
    pins, first = list(speakers), {"phase2": 20001, "phase3": 30001, "cell2": 45020}[part]
    pairs = [(a, pins[(i + step) % len(pins)]) for step in (1, 2) for i, a in enumerate(pins)]
    calls = [
        (first + i, a, b, speakers[a].upper(), speakers[b].upper())
        for i, (a, b) in enumerate(pairs)
    ]
    top = root / {"phase2": "LDC99S79", "phase3": "LDC2002S06", "cell2": "LDC2004S07"}[part]
    for number, a, b, *_ in calls:
        name = (
            f"DISC{number % 2 + 1}/SWB2/SW_{number}.SPH"
            if part == "phase2"
            else f"data/sw_{number}.sph"
        )
        studio.record(top / name, a, b)
    if part == "phase2":
        sides = [(f"sw_{c[0]}.sph", 0, c[i], side) for c in calls for i, side in enumerate("AB", 1)]
        write_lines(top / "DISC1/doc/callinfo.tbl", sides, ",")
        write_lines(top / "DISC1/doc/callstat.tbl", [(0, 0, *call[1:]) for call in calls], ",")
    elif part == "phase3":
        write_lines(top / "DISC1/docs/callstat.tbl", [(c[0], 0, 0, *c[1:]) for c in calls], ",")
    else:
        write_lines(top / "docs/swb_callstats.tbl", calls, ",")
        subjects = [(pin, gender.upper(), 30) for pin, gender in speakers.items()]
        write_lines(top / "docs/swb_callsubjects.tbl", subjects, ",")
    return [top]
