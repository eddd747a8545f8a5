"""The work folder: inputs that are made once, kept, and shared among rows."""

import itertools
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import soundfile

from spkv.io.archive import FeatureArchive
from spkv.io.audio import read_audio
from spkv.io.datadir import read_datadir, write_datadir
from spkv.io.trials import read_trials
from spkv.io.wav_scp import read_sources
from tests.benchmarks.timing import run
from tests.support import ROOT, save_archive, write_list

PARTS = ("train", "enroll", "test")
RATE = 8000
DIMENSION = 51


def quoted(path):
    return shlex.quote(str(path))


def has_kaldi():
    return bool(shutil.which("ivector-extract"))


class Inputs:
    def __init__(self, work, data, scale):
        self.folder, self.scale, self._data = work / "inputs", scale, data
        self.used = set()

    def scaled(self, size, least=8):
        return max(least, round(size * self.scale))

    def made(self, name, make):
        """The path of an input. `make(path)` makes it, or returns the command that does."""
        path, mark = self.folder / name, self.folder / "made" / name
        if not (mark.exists() and path.exists()):
            print(f"preparing {name}", file=sys.stderr)
            mark.parent.mkdir(parents=True, exist_ok=True)
            used = set(self.used)
            if isinstance(command := make(path), list | str):
                run(command, self.folder)
            self.used = used
            mark.touch()
        self.used.add(path)
        return path

    def made_by(self, name, *stage):
        return self.made(name, lambda path: ["spkv", *stage, path])

    def made_by_kaldi(self, name, make):
        return self.made(name, make) if has_kaldi() else self.folder / name

    def front_end(self, paper="fishervoice"):
        """A copy, so that kept features and models still meet new ones after conf/ is edited."""
        name = f"mfcc-{paper}.conf"
        return self.made(name, lambda path: ["cp", ROOT / "conf" / name, path])

    def use_audio(self, data_dir):
        """Count a data directory's audio among the row's inputs."""
        sources = read_sources(data_dir).values()
        self.used |= {Path(source.location) for source in sources if not source.is_command}

    def subset(self, speakers):
        """A DATA folder with so many training speakers, as many target trials, and the other trials
        among their sides. With None, the whole of DATA.
        """

        def make(folder):
            rng, trials = np.random.default_rng(0), read_trials(self.data / "trials")
            train, enroll, test = (read_datadir(self.data / part) for part in PARTS)
            groups = list(train.models().values())
            rng.shuffle(groups)
            train = train.subset(itertools.chain(*groups[:speakers]))
            pairs = [trials.name(index).split() for index in range(len(trials))]
            targets = list(itertools.compress(pairs, trials.is_target))
            chosen = [targets[index] for index in rng.permutation(len(targets))[:speakers]]
            models, tests = map(set, zip(*chosen, strict=True))
            recordings = enroll.models()
            enroll = enroll.subset(name for m in models for name in recordings.get(m, [m]))
            for part, lists in zip(PARTS, (train, enroll, test.subset(tests)), strict=True):
                write_datadir(folder / part, lists)
            rows = [
                (model, tested, "target" if is_target else "nontarget")
                for (model, tested), is_target in zip(pairs, trials.is_target, strict=True)
                if model in models and tested in tests
            ]
            write_list(folder / "trials", rows)

        folder = self.made(f"data-{speakers}-speakers", make) if speakers else self.data
        for part in PARTS:
            self.use_audio(folder / part)
        return folder

    def models(self, data):
        """The list of each model's recordings."""
        rows = [(model, *names) for model, names in read_datadir(data / "enroll").models().items()]
        return self.made(f"{data.name}-models", lambda path: write_list(path, rows))

    def voices(self, name, speakers, seconds):
        sizes = [f"--train-speakers={speakers}", f"--eval-speakers={max(6, speakers // 5)}"]
        return self.made_by(name, "synthesize-voices", *sizes, f"--train-seconds={seconds}")

    @property
    def data(self):
        return self._data or self.voices("voices", self.scaled(200), 20)

    def audio(self, seconds, part="train"):
        """A data directory of 16-bit WAV, which every program reads with no decoder in between.

        It takes whole speakers in a fixed random order, and starts again if they run out.
        """

        def make(folder):
            folder.mkdir(exist_ok=True)
            sources, lists = read_sources(self.data / part), read_datadir(self.data / part)
            groups = list(lists.models().items())
            np.random.default_rng(0).shuffle(groups)
            order = ((speaker, name) for speaker, names in groups for name in names)
            wav, speakers, left = [], [], seconds * RATE
            for number, (speaker, name) in enumerate(itertools.cycle(order)):
                samples = read_audio(sources[name], RATE).samples
                wav.append((key := f"r{number:06}", folder / f"{key}.wav"))
                speakers.append((key, speaker))
                soundfile.write(wav[-1][1], samples, RATE, "PCM_16")
                if (left := left - len(samples)) <= 0:
                    break
            write_list(folder / "wav.scp", wav)
            write_list(folder / "utt2spk", speakers)

        return self.made(f"audio-{part}-{seconds}s", make)

    def features(self, frames=None, recordings=None, part="train"):
        """So many frames, or so many whole recordings, of 51 features."""

        def make(path):
            hours = 6 if part == "train" else 0.5
            audio = self.audio(self.scaled(hours * 3600), part)
            options = ["--config", self.front_end(), "--skip-bad"]
            pool = FeatureArchive(self.made_by(f"{part}.h5", "extract-feats", *options, audio))
            chosen, left = [], frames or sys.maxsize
            for recording in itertools.islice(itertools.cycle(pool.read()), recordings):
                chosen.append(recording[:left])
                if (left := left - len(recording)) <= 0:
                    break
            ids = [f"r{number:06}" for number in range(len(chosen))]
            save_archive(path, "features", ids, chosen, pool.header.key)

        amount = f"{frames}-frames" if frames else f"{recordings}-recordings"
        return self.made(f"{part}-{amount}.h5", make)

    def ubm(self, components):
        def make(path):
            features = self.features(frames=max(5000, 500 * components))
            return ["spkv", "train-ubm", f"--num-gauss={components}", features, path]

        return self.made(f"ubm-{components}.h5", make)

    def for_kaldi(self, path, form="ark"):
        """The same features, vectors or GMM in Kaldi's format."""
        name = f"{path.stem}.{form}"
        return self.made(name, lambda copy: ["spkv", "copy", path, f"{form}:{copy}"])
