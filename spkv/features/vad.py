"""Voice activity detection: one decision for each frame."""

import ctypes
from functools import cache

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.features.options import FrontEnd

AMR_LIBRARIES = ("libopencore-amrnb.so.0", "libopencore-amrnb.0.dylib")
AMR_RATE = 8000
AMR_FRAME = 160  # samples
AMR_MODE = 7  # 12.2 kbit/s
AMR_SILENCE = 8  # frame types below this one are speech


def energy_vad(log_energy: Array, options: FrontEnd) -> Array:
    """Kaldi's compute-vad: neighbours vote on whether they pass the recording's threshold."""
    mean = log_energy.mean(dtype=np.float64)
    loud = log_energy > options.vad_energy_threshold + options.vad_energy_mean_scale * mean
    if not (context := options.vad_frames_context):
        return loud
    frame, votes = np.arange(len(loud)), np.concatenate([[0], np.cumsum(loud)])
    starts, stops = np.maximum(frame - context, 0), np.minimum(frame + context + 1, len(loud))
    needed = (stops - starts).astype(np.float32) * options.vad_proportion_threshold
    return votes[stops] - votes[starts] >= needed


def amr_vad(samples: Array, options: FrontEnd) -> Array:
    """GSM 06.94: speech is where the AMR encoder, with discontinuous transmission, sends speech."""
    centres = np.arange(options.num_frames(len(samples))) * options.shift_size
    centres += options.first_sample + options.frame_size // 2
    if options.sample_frequency != AMR_RATE:
        import soxr

        samples = soxr.resample(samples, options.sample_frequency, AMR_RATE)
        centres = centres * AMR_RATE // options.sample_frequency
    is_speech = _amr_frame_types(samples) < AMR_SILENCE
    return is_speech[np.minimum(centres // AMR_FRAME, len(is_speech) - 1)]


def _amr_frame_types(samples: Array) -> Array:
    library = amr_library()
    types = np.empty(-(-len(samples) // AMR_FRAME), np.uint8)
    pcm, packet = np.empty(AMR_FRAME, np.int16), ctypes.create_string_buffer(64)
    state = library.Encoder_Interface_init(1)
    try:
        for index in range(len(types)):
            frame = samples[index * AMR_FRAME : (index + 1) * AMR_FRAME]
            pcm[: len(frame)] = np.rint(frame * 32768).clip(-32768, 32767)
            pcm[len(frame) :] = 0  # the encoder overwrites its input
            library.Encoder_Interface_Encode(state, AMR_MODE, pcm.ctypes.data, packet, 0)
            types[index] = packet.raw[0] >> 3 & 15
    finally:
        library.Encoder_Interface_exit(state)
    return types


@cache
def amr_library() -> ctypes.CDLL:
    for name in AMR_LIBRARIES:
        try:
            library = ctypes.CDLL(name)
        except OSError:
            continue
        pointer, integer = ctypes.c_void_p, ctypes.c_int
        library.Encoder_Interface_init.restype = pointer
        library.Encoder_Interface_Encode.argtypes = [pointer, integer, pointer, pointer, integer]
        library.Encoder_Interface_exit.argtypes = [pointer]
        return library
    raise UserError(
        "--vad=amr needs the library libopencore-amrnb, which was not found; install it "
        "(Debian and Ubuntu: apt install libopencore-amrnb0) or use --vad=energy"
    )
