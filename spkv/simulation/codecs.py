"""Speech codecs, as a round trip through libsndfile in memory."""

import io

import numpy as np
import soundfile

from spkv.base.arrays import Array
from spkv.base.signals import signals_held

# Name -> libsndfile's container and coding. Bit rates are at 8 kHz.
CODECS = {
    "none": ("RAW", "PCM_16"),
    "mu-law": ("RAW", "ULAW"),  # G.711, 64 kbit/s
    "a-law": ("RAW", "ALAW"),
    "oki-adpcm": ("RAW", "VOX_ADPCM"),  # 32 kbit/s
    "ms-adpcm": ("WAV", "MS_ADPCM"),  # 32 kbit/s
    "nms-adpcm": ("WAV", "NMS_ADPCM_16"),  # 16 kbit/s
    "g721": ("WAV", "G721_32"),  # 32 kbit/s
    "g723": ("AU", "G723_24"),  # 24 kbit/s
    "gsm": ("RAW", "GSM610"),  # full rate, 13 kbit/s
}
_NOMINAL_RATE = 8000  # the codecs see only samples


def to_pcm(samples: Array) -> Array:
    """Floats in [-1, 1] as 16-bit integers; anything beyond is clipped."""
    pcm, step = np.empty(len(samples), np.int16), 1 << 16  # in blocks, to keep memory low
    for start in range(0, len(samples), step):
        scaled = samples[start : start + step] * np.float32(32768)
        pcm[start : start + step] = np.rint(scaled.clip(-32767, 32767, scaled), scaled)
    return pcm


@signals_held()
def transcode(pcm: Array, codec: str) -> Array:
    """16-bit samples after coding and decoding, as many as before."""
    if codec == "none":
        return pcm
    container, coding = CODECS[codec]
    coded = io.BytesIO()
    even = np.pad(pcm, (0, 1)) if len(pcm) % 2 else pcm  # OKI packs two samples in a byte
    soundfile.write(coded, even, _NOMINAL_RATE, coding, format=container)
    coded.seek(0)
    headerless = {"format": "RAW", "subtype": coding, "samplerate": _NOMINAL_RATE, "channels": 1}
    layout = headerless if container == "RAW" else {}
    return soundfile.read(coded, len(even), dtype="int16", **layout)[0][: len(pcm)]
