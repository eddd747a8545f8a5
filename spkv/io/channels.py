"""Training features sorted into channels by utt2channel."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np

from spkv.base.errors import UserError
from spkv.channel.model import UNKNOWN_CHANNEL
from spkv.io.archive import FeatureArchive
from spkv.io.lists import read_map

log = logging.getLogger(__name__)


def split_by_channel(features: FeatureArchive, utt2channel: Path) -> dict[str, FeatureArchive]:
    """Each channel's recordings, by name. Those labelled `unknown` belong to none."""
    labels = features.labels(read_map(utt2channel, "recording channel"), utt2channel)
    positions: defaultdict[str, list[int]] = defaultdict(list)
    for position, label in enumerate(labels):
        if label.lower() != UNKNOWN_CHANNEL:
            positions[label].append(position)
    if not positions:
        raise UserError(
            f"{utt2channel} gives a channel for none of the {len(features)} recordings in "
            f"{features.path}; 'spkv cluster-channels' finds channels without labels"
        )
    if unknown := len(labels) - sum(map(len, positions.values())):
        log.info(f"leaving out {unknown} recordings whose channel is {UNKNOWN_CHANNEL}")
    return {name: features.take(np.array(positions[name])) for name in sorted(positions)}
