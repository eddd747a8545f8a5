"""The front end's settings. Where Kaldi has the same option, the name and default are Kaldi's."""

from dataclasses import dataclass, field, fields
from typing import Any, cast

from spkv.base.errors import UserError

WINDOW_TYPES = ("povey", "hamming", "hanning", "rectangular", "sine", "blackman")
LONGEST_FRAME = 1 << 14  # samples; also the limit on the shift


def _option(default: Any, allowed: tuple[Any, ...], text: str) -> Any:
    """`allowed` is (least, greatest) for a number, and the choices for a word."""
    return field(default=default, metadata={"allowed": allowed, "help": text})


def _flag(default: bool, text: str) -> Any:
    return _option(default, (False, True), text)


@dataclass(frozen=True)
class FrontEnd:
    """Everything that shapes the features, in the order of the processing."""

    sample_frequency: int = _option(16000, (1000, 192000), "Hz. Higher rates are resampled.")
    dither: float = _option(1.0, (0, 1000), "Deviation of added noise, in 16-bit steps.")
    frame_length: float = _option(25.0, (1, 1000), "Milliseconds.")
    frame_shift: float = _option(10.0, (1, 1000), "Milliseconds.")
    snip_edges: bool = _flag(True, "Keep only whole frames; otherwise mirror the ends.")
    remove_dc_offset: bool = _flag(True, "Subtract each frame's mean.")
    preemphasis_coefficient: float = _option(0.97, (0, 1), "0 turns pre-emphasis off.")
    window_type: str = _option("povey", WINDOW_TYPES, "The window on each frame.")
    blackman_coeff: float = _option(0.42, (0, 1), "Constant term of the Blackman window.")
    round_to_power_of_two: bool = _flag(True, "Pad frames with zeros for the FFT.")

    frequency_scale: str = _option("mel", ("mel", "linear"), "Filter spacing: MFCC or LFCC.")
    num_mel_bins: int = _option(23, (3, 512), "Triangular filters, on either scale.")
    low_freq: float = _option(20.0, (0, 96000), "Lower edge of the filters, in Hz.")
    high_freq: float = _option(0.0, (-96000, 96000), "Upper edge; 0 or less counts from Nyquist.")
    num_ceps: int = _option(13, (1, 512), "Cepstra, including C0.")
    cepstral_lifter: float = _option(22.0, (0, 1000), "0 turns liftering off.")
    use_energy: bool = _flag(True, "Put log energy in place of C0.")
    raw_energy: bool = _flag(True, "Take the energy before pre-emphasis and the window.")
    energy_floor: float = _option(0.0, (0, 1e12), "Least energy of a frame.")
    drop_c0: bool = _flag(False, "Leave out C0, or the energy in its place.")
    pitch: bool = _flag(False, "Add log pitch and voicing after the cepstra.")

    rasta: bool = _flag(False, "Band-pass each cepstrum over time.")
    rasta_pole: float = _option(0.98, (0, 0.9999), "Pole of the RASTA filter.")
    delta_order: int = _option(0, (0, 8), "1 adds deltas, 2 adds their deltas too.")
    delta_window: int = _option(2, (1, 50), "Frames on each side of a delta.")
    delta_type: str = _option(
        "regression",
        ("regression", "cosine"),
        "Repeated slopes, or a DCT over the window, whose order 0 is the window's mean.",
    )

    vad: str = _option("none", ("none", "energy", "amr"), "How to choose the frames of speech.")
    vad_energy_threshold: float = _option(5.0, (-100, 100), "Constant term of the threshold.")
    vad_energy_mean_scale: float = _option(0.5, (0, 10), "Its share of the mean log energy.")
    vad_frames_context: int = _option(0, (0, 1000), "Frames on each side that vote.")
    vad_proportion_threshold: float = _option(0.6, (0.001, 1), "Share of votes that is speech.")

    norm: str = _option(
        "none",
        ("none", "level", "recording", "sliding", "warp"),
        "Subtract the mean of C0 alone, of every feature, or a sliding one; or warp to a Gaussian.",
    )
    norm_vars: bool = _flag(False, "With recording or sliding, also divide by the deviation.")
    cmn_window: int = _option(600, (2, 1_000_000), "Frames in the sliding window.")
    center: bool = _flag(False, "Centre the sliding window; otherwise it ends at the frame.")
    min_cmn_window: int = _option(100, (1, 1_000_000), "Least frames in an uncentred window.")
    warp_window: int = _option(301, (3, 10_001), "Frames in the warping window.")

    def __post_init__(self) -> None:
        for option in fields(self):
            value, allowed = getattr(self, option.name), option.metadata["allowed"]
            if option.type is str:
                valid, expected = value in allowed, "one of " + ", ".join(allowed)
            else:
                valid = not isinstance(value, str) and allowed[0] <= value <= allowed[1]
                valid = valid and (option.type is float or value == int(value))
                expected = f"{allowed[0]} to {allowed[1]}"
            _require(
                valid, f"--{option.name.replace('_', '-')}: expected {expected}, found {value}"
            )
            # 8000 and 8000.0 must give one key.
            object.__setattr__(self, option.name, cast(type, option.type)(value))
        self._require_consistent()

    @property
    def frame_size(self) -> int:
        """Samples in a frame."""
        return int(self.sample_frequency * self.frame_length / 1000)

    @property
    def shift_size(self) -> int:
        return int(self.sample_frequency * self.frame_shift / 1000)

    @property
    def fft_size(self) -> int:
        padded = 1 << (self.frame_size - 1).bit_length()
        return padded if self.round_to_power_of_two else self.frame_size

    @property
    def first_sample(self) -> int:
        """Where the first frame starts: before the recording, if its ends are mirrored."""
        return 0 if self.snip_edges else self.shift_size // 2 - self.frame_size // 2

    @property
    def top_freq(self) -> float:
        return self.high_freq if self.high_freq > 0 else self.sample_frequency / 2 + self.high_freq

    @property
    def dimension(self) -> int:
        return (self.num_ceps - self.drop_c0 + 2 * self.pitch) * (self.delta_order + 1)

    def num_frames(self, num_samples: int) -> int:
        if num_samples < self.frame_size:
            return 0
        if self.snip_edges:
            return 1 + (num_samples - self.frame_size) // self.shift_size
        return (num_samples + self.shift_size // 2) // self.shift_size

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((option, getattr(self, option.name)) for option in fields(self))
        return {option.name: value for option, value in values if value != option.default}

    def idle(self) -> dict[str, str]:
        """Changed options that have no effect, each with the setting that it lacks."""
        steps: dict[str, tuple[bool, str | tuple[str, ...]]] = {
            "--window-type=blackman": (self.window_type == "blackman", "blackman_coeff"),
            "--rasta": (self.rasta, "rasta_pole"),
            "--delta-order": (self.delta_order > 0, ("delta_window", "delta_type")),
            "--vad=energy": (self.vad == "energy", "vad_"),
            "--norm=sliding": (self.norm == "sliding", ("cmn_window", "center", "min_cmn_window")),
            "--norm=warp": (self.norm == "warp", "warp_window"),
        }
        return {
            name: setting
            for setting, (is_on, prefixes) in steps.items()
            for name in self.changed()
            if not is_on and name.startswith(prefixes)
        }

    def _require_consistent(self) -> None:
        _require(
            self.frame_size >= 4 and max(self.frame_size, self.shift_size) <= LONGEST_FRAME,
            f"--frame-length and --frame-shift give {self.frame_size} and {self.shift_size} "
            f"samples; a frame needs at least 4, and the limit on both is {LONGEST_FRAME:,}",
        )
        _require(
            self.low_freq < self.top_freq <= self.sample_frequency / 2,
            f"--low-freq and --high-freq give {self.low_freq:g} to {self.top_freq:g} Hz; expected "
            f"a band below {self.sample_frequency / 2:g} Hz, which is half of --sample-frequency",
        )
        _require(
            self.num_ceps <= self.num_mel_bins,
            f"--num-ceps is {self.num_ceps}; it cannot pass --num-mel-bins, {self.num_mel_bins}",
        )
        _require(self.dimension > 0, "--drop-c0 leaves no features; raise --num-ceps")
        _require(
            self.delta_type != "cosine" or self.delta_order <= 2 * self.delta_window,
            f"--delta-window={self.delta_window} holds cosines up to order "
            f"{2 * self.delta_window}; widen it or lower --delta-order",
        )
        _require(self.norm != "level" or not self.drop_c0, "--drop-c0 leaves --norm=level no C0")
        _require(
            self.norm not in ("none", "level") or not self.norm_vars,
            "--norm-vars needs --norm=recording or --norm=sliding",
        )


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise UserError(message)
