"""Channel-dependent GMMs, and the transforms that GFT learns for them. K counts channels."""

from dataclasses import dataclass
from typing import ClassVar

from spkv.base.arrays import Array
from spkv.gmm.model import Gmm

UNKNOWN_CHANNEL = "unknown"  # a label that names no channel


@dataclass(frozen=True)
class ChannelGmms:
    KIND: ClassVar[str] = "channel-gmms"

    root: Gmm
    names: tuple[str, ...]
    gmms: tuple[Gmm, ...]  # one for each name, adapted from `root`


@dataclass(frozen=True)
class Gft(Gmm):
    """The re-estimated root GMM, with each channel's transform onto it.

    The channel GMMs may come from another root, of another size C'.
    """

    KIND: ClassVar[str] = "gft"

    channels: ChannelGmms
    matrices: Array  # (K, D, D): A
    biases: Array  # (K, C', D): b
