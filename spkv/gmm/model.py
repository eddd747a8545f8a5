"""A diagonal Gaussian mixture, and what recordings look like to it."""

from dataclasses import dataclass
from typing import ClassVar

from spkv.base.arrays import Array


@dataclass(frozen=True)
class Gmm:
    KIND: ClassVar[str] = "gmm"

    weights: Array  # (C,)
    means: Array  # (C, D)
    variances: Array  # (C, D)

    @property
    def num_components(self) -> int:
        return self.means.shape[0]

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @property
    def global_mean(self) -> Array:
        return self.weights @ self.means

    @property
    def global_variance(self) -> Array:
        return self.weights @ (self.variances + (self.means - self.global_mean) ** 2)


@dataclass(frozen=True)
class Statistics:
    """Baum-Welch statistics of N recordings, in float32, neither centred nor whitened."""

    zeroth: Array  # (N, C): Σ_t γ_t(c)
    first: Array  # (N, C, D): Σ_t γ_t(c) x_t

    def __len__(self) -> int:
        return len(self.zeroth)
