"""Per-speaker SVMs on JFA supervectors, with the KL kernel (Eq. 4) or the cosine kernel (Eq. 5).

Both kernels are inner products of explicit points, so an SVM collapses to one weight vector.
Without D a supervector is B [1 y]' with B = [m V], and the short (B'B)^½ [1 y]' stands for it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.gmm.model import Statistics
from spkv.subspace.discriminant import gram_root, unit_length
from spkv.subspace.jfa import Jfa

SUPERVECTOR_OF_KERNEL = {"linear": "kernel", "cosine": "standard"}
IMPOSTORS_PER_ROUND = 200
TOLERANCE = 1e-4  # on the margin
SAME_RECORDING = 1e-4  # squared distance, where the impostors' mean square is 1


@dataclass(frozen=True)
class KernelSpace:
    """Points whose inner products are the kernel, up to a shift and a scale.

    An SVM with a bias ignores the shift. The scale gives --cost one meaning for every kernel.
    """

    jfa: Jfa
    kernel: str
    basis: Array | None  # (P, P): (B'B)^½, where there is no D
    centre: Array  # (P,)
    scale: float

    def points(self, recordings: Statistics | Array) -> Array:
        """(N, P)."""
        factors = self.jfa.factors(recordings)
        if self.basis is None:
            points = self.jfa.supervectors(factors, SUPERVECTOR_OF_KERNEL[self.kernel])
        else:
            points = self.basis[0] + factors @ self.basis[1:]
        points = unit_length(points) if self.kernel == "cosine" else points
        return ((points - self.centre) * self.scale).astype(np.float32)


@dataclass(frozen=True)
class SvmBackground:
    KIND: ClassVar[str] = "svm"

    space: KernelSpace
    impostors: Array  # (N, P) points
    cost: float

    @cached_property
    def _gram(self) -> Array:
        return self.impostors @ self.impostors.T

    def separate(self, targets: Array) -> Array:
        """(P + 1,): the weights and bias of the SVM that parts `targets` from the impostors.

        Few impostors support it. So the solver gets the nearest, then any that break the margin,
        until none does: the optimum of the whole problem, at a fraction of its cost.
        """
        from spkv.subspace.svm_dual import solve_dual  # loads LLVM

        own, cross = targets @ targets.T, targets @ self.impostors.T
        distances = (own.diagonal()[:, None] - 2 * cross + self._gram.diagonal()).min(axis=0)
        # A cohort's recording may be in the background, but it is not its own impostor.
        waiting = distances > SAME_RECORDING
        urgency, active = np.where(waiting, 1 / (1 + distances), 0), np.zeros(0, int)
        while urgency.max() > 0:
            added = np.argsort(-urgency)[: min(IMPOSTORS_PER_ROUND, int((urgency > 0).sum()))]
            active, waiting[added] = np.append(active, added), False
            near = cross[:, active]
            kernel = np.block([[own, near], [near.T, self._gram[np.ix_(active, active)]]])
            labels = np.where(np.arange(len(kernel)) < len(targets), 1.0, -1.0)
            duals, bias = solve_dual(kernel.astype(float), labels, float(self.cost), TOLERANCE)
            if np.isnan(bias):
                raise UserError(
                    f"an SVM does not converge at cost {self.cost:g}; lower train-svm's --cost"
                )
            ours, theirs = np.split(duals.astype(np.float32), [len(targets)])
            urgency = waiting * (ours @ cross + theirs @ self._gram[active] + bias + 1 - TOLERANCE)
        if not len(active):
            raise UserError("a model's recordings are the whole SVM background; add impostors")
        return np.append(ours @ targets + theirs @ self.impostors[active], bias)


def kernel_space(jfa: Jfa, kernel: str) -> KernelSpace:
    """The space with no shift or scale, in which inner products are exactly Eq. 4 or Eq. 5."""
    if jfa.residual is not None:
        return KernelSpace(jfa, kernel, None, np.zeros(jfa.ubm.means.size, np.float32), 1.0)
    origin, scale = jfa.supervector_map(SUPERVECTOR_OF_KERNEL[kernel])
    columns = np.column_stack([origin, scale[:, None] * jfa.voices.reshape(len(scale), -1)])
    return KernelSpace(jfa, kernel, gram_root(columns), np.zeros(columns.shape[1]), 1.0)


def train_background(space: KernelSpace, points: Array, cost: float) -> SvmBackground:
    """`points` are the impostors in a `kernel_space`; they are overwritten."""
    centre = points.mean(axis=0, dtype=float).astype(np.float32)
    points -= centre
    if not (spread := float(np.sqrt(np.vecdot(points, points).mean()))):
        raise UserError(
            f"the SVM background has {len(points)} recordings and they do not differ; "
            "give it many recordings of other speakers"
        )
    points /= spread
    return SvmBackground(replace(space, centre=centre, scale=1 / spread), points, cost)
