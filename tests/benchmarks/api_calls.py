"""From audio to GMM-UBM scores in Python: `python api_calls.py CONFIG UBM DATA_DIR BATCH`.

Each call scores BATCH recordings against the first recording of all.
"""

import sys
from pathlib import Path

import spkv

if __name__ == "__main__":
    config, ubm, folder, batch = *sys.argv[1:4], int(sys.argv[4])
    lines = Path(folder, "wav.scp").read_text().splitlines()
    audio, system = [line.split(maxsplit=1) for line in lines], spkv.load(ubm)
    enrolled = spkv.compute_features(dict(audio[:1]), config)
    for start in range(0, len(audio), batch):
        tests = spkv.compute_features(dict(audio[start : start + batch]), config)
        spkv.score(system, enrolled, tests)
