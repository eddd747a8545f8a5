"""JFA's subspaces are trained in turn, each on what the earlier ones leave unexplained: V on each
speaker's pooled statistics, U on each recording less Vy, and D on each speaker less Vy and Ux."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import parallel_map
from spkv.base.shard import Shard
from spkv.subspace.em import TINY, Schedule, SubspaceSums
from spkv.subspace.jfa import Jfa
from spkv.subspace.posterior import Batches, Subspace, Whitened
from spkv.subspace.sessions import Recordings, by_recording, by_speaker, flatten, whitened_reader


@dataclass(frozen=True)
class JfaTraining:
    """`speakers` has, for "V", "U" and "D", the positions of each speaker's recordings. Shards
    hold whole speakers."""

    recordings: Recordings
    speakers: dict[str, list[Array]]
    schedules: dict[str, Schedule]
    _known_y: dict[tuple[str, Shard], Array] = field(default_factory=dict)

    @property
    def passes(self) -> list[str]:
        return [name for symbol, plan in self.schedules.items() for name in plan.names(symbol)]

    def accumulate(self, jfa: Jfa, index: int, shard: Shard) -> SubspaceSums:
        symbol, schedule, step = self._locate(index)
        speakers = self.speakers[symbol][shard.of(len(self.speakers[symbol]))]
        read = whitened_reader(jfa.ubm, self.recordings)
        if symbol == "V":
            return schedule.accumulate(
                step, jfa.ubm, jfa.voices, by_speaker(jfa.ubm, read, speakers)
            )
        if (symbol, shard) not in self._known_y:  # V is final by now
            self._known_y[symbol, shard] = _voice_factors(jfa, by_speaker(jfa.ubm, read, speakers))
        read = self._less_voices(jfa, speakers, self._known_y[symbol, shard])
        if symbol == "U":
            batches = by_recording(jfa.ubm, read, flatten(speakers)[0])
            return schedule.accumulate(step, jfa.ubm, jfa.channels, batches)

        def less_channels(positions: Array) -> Whitened:
            stats = read(positions)
            return stats.recentre(jfa.channel_offsets(stats))

        assert jfa.residual is not None
        return accumulate_residual(jfa.residual, by_speaker(jfa.ubm, less_channels, speakers))

    def update(self, jfa: Jfa, index: int, sums: SubspaceSums) -> tuple[Jfa, float]:
        symbol, schedule, step = self._locate(index)
        if symbol == "V":
            jfa = replace(jfa, voices=schedule.update(step, jfa.ubm, jfa.voices, sums))
        elif symbol == "U":
            jfa = replace(jfa, channels=schedule.update(step, jfa.ubm, jfa.channels, sums))
        else:
            jfa = replace(jfa, residual=update_residual(sums))
        return jfa, sums.objective_per_frame

    def _locate(self, index: int) -> tuple[str, Schedule, int]:
        return [
            (symbol, schedule, step)
            for symbol, schedule in self.schedules.items()
            for step in range(schedule.warm_ups + schedule.iterations)
        ][index]

    def _less_voices(
        self, jfa: Jfa, speakers: list[Array], y: Array
    ) -> Callable[[Array], Whitened]:
        members, owners = flatten(speakers)
        owner_of = np.zeros(len(self.recordings), int)
        owner_of[members] = owners
        read = whitened_reader(jfa.ubm, self.recordings)

        def less_voices(positions: Array) -> Whitened:
            present, rows = np.unique(owner_of[positions], return_inverse=True)
            return read(positions).recentre(jfa.voice_space.expand(y[present]), rows)

        return less_voices


def accumulate_residual(residual: Array, batches: Batches) -> SubspaceSums:
    """The E-step for z, whose precision 1 + N_c d_c² is diagonal. Each sum is (C,)."""

    def expect(read: Callable[[], Whitened]) -> Array:
        stats = read()
        counts, dimension = stats.counts.astype(float), stats.sums.shape[2]
        energy, variance = np.vecdot(stats.sums, stats.sums), 1 / (1 + counts * residual**2)
        cross = residual * variance * energy
        second = dimension * variance + residual * variance * cross
        gain = (residual * cross + dimension * np.log(variance)) / 2
        terms = [cross, counts * second, second / dimension, np.ones_like(counts), counts, gain]
        return np.sum(terms, axis=1)

    totals = sum(parallel_map(expect, batches), np.zeros((6, len(residual))))
    cross, second, prior, count, frames, gain = totals
    return SubspaceSums(cross, second, prior, int(count[0]), frames.sum(), gain.sum())


def update_residual(sums: SubspaceSums) -> Array:
    """The M-step and minimum divergence, as for a subspace but in scalars."""
    deviations = sums.cross / np.maximum(sums.second, TINY) * np.sqrt(sums.prior / sums.count)
    return deviations.astype(np.float32)


def _voice_factors(jfa: Jfa, pooled: Batches) -> Array:
    voices = Subspace(jfa.voices)  # not the model's own, which would keep its packed products
    factors = parallel_map(lambda read: voices.means(read()), pooled)
    return np.concatenate([np.zeros((0, voices.rank), np.float32), *factors])
