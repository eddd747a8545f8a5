"""A UBM file, plain or GFT, with the features and statistics that suit it."""

from dataclasses import dataclass
from pathlib import Path

from spkv.channel.model import Gft
from spkv.gmm.model import Gmm
from spkv.io.header import Header, read_header
from spkv.io.keys import derive_key, require_key
from spkv.io.models import load_model, model_digest


@dataclass(frozen=True)
class Ubm:
    gmm: Gmm
    header: Header

    @property
    def feature_keys(self) -> tuple[str, ...]:
        """A GFT root reads transformed features; any other, raw ones or those mapped onto it."""
        if self.header.kind == Gft.KIND:
            return (transformed_key(self.header),)
        return self.header.key, mapped_key(self.header.key, self.gmm)

    def stats_key(self, feature_key: str) -> str:
        return derive_key(feature_key, "ubm", self.header.digest)

    def require_features(self, features: Header) -> None:
        require_key(features, self.header, *self.feature_keys)

    def require_stats(self, stats: Header) -> None:
        require_key(stats, self.header, *map(self.stats_key, self.feature_keys))


def load_ubm(path: Path) -> Ubm:
    header = read_header(path)
    header.require_kind(Gmm.KIND, Gft.KIND)
    root, _ = load_model(path, Gft if header.kind == Gft.KIND else Gmm)
    return Ubm(Gmm(root.weights, root.means, root.variances), header)


def mapped_key(raw_key: str, root: Gmm) -> str:
    return derive_key(raw_key, "map", model_digest(root))


def transformed_key(gft: Header) -> str:
    return derive_key(gft.key, "gft", gft.digest)
