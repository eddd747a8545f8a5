import io
import signal

import numpy as np
import pytest
import soundfile

from spkv.io.audio import read_audio
from spkv.io.generated import Draft
from spkv.io.wav_scp import AudioSource
from spkv.simulation.codecs import transcode

PCM = np.arange(-2000, 2000, dtype=np.int16)


class Interrupting(io.BytesIO):
    """Ctrl-C arrives while libsndfile is calling Python."""

    def readinto(self, buffer):
        signal.raise_signal(signal.SIGINT)
        return super().readinto(buffer)

    def write(self, data):
        signal.raise_signal(signal.SIGINT)
        return super().write(data)


@pytest.mark.parametrize("job", ["codec", "write", "read"])
def test_an_interrupt_is_not_lost_in_libsndfile(job, tmp_path, monkeypatch, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    soundfile.write(tmp_path / "a.wav", PCM, 8000)
    command = AudioSource(f"cat '{tmp_path}/a.wav'", is_command=True)
    jobs = {
        "codec": lambda: transcode(PCM, "gsm"),
        "write": lambda: Draft(tmp_path, tmp_path).add_audio("b", None, 8000, lambda: PCM),
        "read": lambda: read_audio(command, allow_commands=True),
    }
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(io, "BytesIO", Interrupting)
        jobs[job]()
    assert not list(tmp_path.glob("audio/*/*"))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
