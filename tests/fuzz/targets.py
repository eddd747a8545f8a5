"""For each family of parsers: valid files, made in the working folder, and commands to read them.

A target returns (files to change, commands). Commands write only into out/; {} is the changed file.
"""

from pathlib import Path

import numpy as np
import soundfile

from spkv.cli.main import run
from spkv.io.models import save_model
from tests.features.signals import bursts, scaled
from tests.nist import releases
from tests.support import LINEAGE, random_gmm, sample_frames, save_archive, write_list

SPEAKER_OF = {f"{speaker}{take}": speaker for speaker in "abcdef" for take in range(3)}
FRONT_END = "--sample-frequency=8000 --num-ceps=4"


def _prepare(*commands):
    for command in commands:
        assert run(command.split()) == 0, command


def _write(name, rows):
    return write_list(Path(name), rows)


def _archives():
    rng = np.random.default_rng(0)
    gmm = random_gmm(rng, 2, 3)
    save_model(Path("ubm.h5"), gmm, "test", LINEAGE)
    frames = [sample_frames(rng, gmm, 10) for _ in SPEAKER_OF]
    save_archive(Path("feats.h5"), "features", SPEAKER_OF, frames, skipped=["z"])
    save_archive(Path("vectors.h5"), "vectors", SPEAKER_OF, [f[0] for f in frames])
    pairs = [(f"{model}0", f"{test}1") for model in "abcd" for test in "abcd"]
    _write("trials", [(m, t, "target" if m[0] == t[0] else "nontarget") for m, t in pairs])
    _write("voxceleb", [(int(m[0] == t[0]), m, t) for m, t in pairs])
    _write("conditions", [(m, t, m[0] < "c") for m, t in pairs])
    _write("utt2spk", SPEAKER_OF.items())
    _write("spk2utt", [(speaker, f"{speaker}0", f"{speaker}2") for speaker in "abc"])
    _prepare(
        "enroll cosine vectors.h5 models.h5",
        "score cosine models.h5 vectors.h5 trials scores.txt",
        "score cosine models.h5 vectors.h5 trials scores.h5",
    )


def lists():
    _archives()
    return ["utt2spk", "spk2utt"], [
        "enroll --spk2utt spk2utt cosine vectors.h5 out/a.h5",
        "train-plda --utts utt2spk vectors.h5 utt2spk out/b.h5",
        "info utt2spk",
    ]


def trials_and_scores():
    _archives()
    return ["trials", "voxceleb", "conditions", "scores.txt", "scores.txt.json"], [
        "score cosine models.h5 vectors.h5 voxceleb out/scores.txt",
        "eval-eer --bootstrap=0 --conditions conditions scores.txt trials",
        "apply-fusion equal scores.txt scores.h5 out/fused.txt",
        "info scores.txt",
    ]


def archives():
    _archives()
    _prepare("merge vectors.h5 merged.h5", "train-fusion trials scores.h5 fusion.h5")
    _prepare("train-plda vectors.h5 utt2spk plda.h5")
    files = sorted(Path().glob("*.h5"))
    return files, [
        "compute-stats ubm.h5 feats.h5 out/stats.h5",
        "enroll plda.h5 vectors.h5 out/models.h5",
        "score cosine models.h5 merged.h5 trials out/scores.txt",
        "apply-fusion fusion.h5 scores.h5 out/fused.txt",
        "info {}",
    ]


def _data_directory():
    soundfile.write("a.wav", np.stack([scaled(bursts(seconds=0.3))] * 2, axis=1), 8000)
    entries = ["a.wav:A", "'a.wav':b", "sph2pipe -f wav -p -c 2 -t 0:0.25 a.wav |"]
    _write("data/wav.scp", [(f"w{n}", entries[int(n[1])]) for n in SPEAKER_OF])
    _write("data/segments", [(n, f"w{n}", 0.05, [0.2, -1][n < "b"]) for n in SPEAKER_OF])
    _write("data/utt2spk", SPEAKER_OF.items())
    _write("data/utt2sitting", [(name, name) for name in SPEAKER_OF])
    _write("data/utt2channel", [(name, name[1]) for name in SPEAKER_OF])
    _write("data/spk2gender", [(speaker, "f") for speaker in "abcdef"])


def data_directories():
    _data_directory()
    return sorted(Path("data").iterdir()), [
        f"extract-feats {FRONT_END} data out/feats.h5",
        "validate-data data",
        "make-trials data out/task",
        "info data",
    ]


def configurations():
    _data_directory()
    _write("first", [["a0"]])
    options = f"{FRONT_END} --low-freq=20 --frame-length=25 --rasta --norm=warp --warp-window=5"
    options += " --delta-order=1 --dither=0.5 --snip-edges=false --utts=first --shard=1/1"
    _write("mfcc.conf", [(option, "# why") for option in options.split()])
    return ["mfcc.conf"], ["extract-feats --config mfcc.conf data out/feats.h5", "info mfcc.conf"]


def audio():
    codings = {
        "pcm.wav": ("WAV", "PCM_16"),
        "wide.wav": ("WAVEX", "PCM_24"),
        "float.wav": ("WAV", "FLOAT"),
        "pcm.sph": ("NIST", "PCM_16"),
        "ulaw.sph": ("NIST", "ULAW"),
        "a.flac": ("FLAC", "PCM_16"),
        "a.ogg": ("OGG", "VORBIS"),
        "a.mp3": ("MP3", "MPEG_LAYER_III"),
    }
    for name, (container, coding) in codings.items():
        soundfile.write(name, scaled(bursts(seconds=0.3)), 8000, coding, format=container)
        _write(f"{name}.data/wav.scp", [("a", name)])
    return list(codings), [f"extract-feats {FRONT_END} {{}}.data out/feats.h5", "info {}"]


def kaldi_and_numpy():
    _archives()
    _prepare(
        "copy feats.h5 ark,scp:feats.ark,feats.scp",
        "copy --compress feats.h5 compressed.ark",
        "copy feats.h5 ark,t:text.ark",
        "copy vectors.h5 vectors.ark",
        "copy ubm.h5 binary.dubm",
        "copy ubm.h5 gmm,t:text.dubm",
        *(f"copy {name}.h5 {name}.npz" for name in ("ubm", "feats", "vectors")),
    )
    with Path("feats.scp").open("a") as script:
        script.write("cut feats.ark:3[1:4,0:2]\n")
    files = [path for end in ("ark", "scp", "dubm", "npz") for path in Path().glob(f"*.{end}")]
    return sorted(files), ["copy {} out/copy.h5", "info {}"]


def _importer(stage, lay_out, *arguments, task="--task out/task"):
    def target():
        roots = " ".join(map(str, lay_out(Path("ldc"), releases.Studio(), *arguments)))
        files = [path for path in Path("ldc").rglob("*") if path.is_file() and path.stat().st_size]
        return sorted(files), [f"{stage} {task} {roots} out/all"]

    return target


_PEOPLE = releases.people(1000, 2)
TARGETS = {
    **{t.__name__: t for t in (lists, trials_and_scores, configurations, data_directories)},
    **{t.__name__: t for t in (audio, archives, kaldi_and_numpy)},
    "sre04": _importer("import-sre04", releases.lay_out_sre04, _PEOPLE),
    "sre05": _importer("import-sre05", releases.lay_out_sre05, _PEOPLE),
    "sre06": _importer("import-sre06", releases.lay_out_sre06, _PEOPLE),
    "sre08": _importer("import-sre08", releases.lay_out_sre08, _PEOPLE, "4100"),
    **{
        part: _importer("import-switchboard", releases.lay_out_switchboard, part, _PEOPLE, task="")
        for part in ("phase2", "cell2")
    },
}
