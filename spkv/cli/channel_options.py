"""The options of simulate-channel that describe the channels: one for each of ChannelSettings."""

from collections.abc import Callable
from typing import Any

import click

from spkv.cli.comma_list import CommaList
from spkv.cli.options import Number
from spkv.simulation.channel import LINES, NOISE_KINDS, ChannelSettings
from spkv.simulation.codecs import CODECS

PROBABILITY = Number(0, 1)
SPREAD = Number(0, 20)


def _option(name: str, kind: click.ParamType, text: str, **settings: Any) -> Callable[..., Any]:
    default = getattr(ChannelSettings, name.replace("-", "_"))
    return click.option(f"--{name}", type=kind, help=text, **{"default": default} | settings)


def _range(name: str, kind: click.ParamType, text: str) -> Callable[..., Any]:
    def in_order(_context: click.Context, _option: click.Parameter, ends: Any) -> Any:
        return tuple(sorted(ends))

    return _option(name, kind, text, nargs=2, metavar="LOW HIGH", callback=in_order)


def _names(name: str, known: tuple[str, ...], text: str, default: str | None) -> Callable[..., Any]:
    text += f" Out of {', '.join(known)}; repeat a name to favour it."
    return _option(name, CommaList(click.Choice(known)), text, default=default)


_OPTIONS = [
    _option("sample-frequency", click.IntRange(8000, 48000), "Of the output, in Hz."),
    _names("lines", tuple(LINES), "Each has its pass band and codecs.", ",".join(LINES)),
    _option("microphones", click.IntRange(1, 1000), "Models on each line, each a channel class."),
    _option("microphone-db", SPREAD, "RMS deviation from flat of a model's response."),
    _option("variation-db", SPREAD, "Further deviation of each recording from its model."),
    _option("reverb-prob", PROBABILITY, "Share of copies with a room."),
    _range("rt60", Number(0.02, 5), "A synthetic room's reverberation time in seconds."),
    _range("direct-db", Number(-30, 60), "Its direct-to-reverberant ratio."),
    _option("noise-prob", PROBABILITY, "Share of copies with noise."),
    _names(
        "noise-kinds",
        (*NOISE_KINDS, "recorded"),
        "Default: recorded with --noises, else all the others.",
        None,
    ),
    _range("snr", Number(-30, 100), "Signal-to-noise ratio in dB, over the whole copy."),
    _option("distortion-prob", PROBABILITY, "Share that is clipped, saturated or compressed."),
    _range("hiss-snr", Number(0, 100), "Signal over a model's own white noise, in dB."),
    _option("codec-prob", PROBABILITY, "Share that goes through a codec."),
    _names("codecs", tuple(CODECS), "Default: each line's own.", None),
]


def channel_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function
