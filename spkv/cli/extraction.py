"""The loop of extract-feats: go on past bad recordings, and keep finished work for a rerun."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from spkv import __version__
from spkv.base.errors import UserError, quoted
from spkv.base.forked import forked_map
from spkv.base.parallel import Result, parallel_map
from spkv.base.shard import WHOLE, Shard
from spkv.cli.stage import progress
from spkv.features.front_end import compute_features, load_kernels, require_usable
from spkv.features.options import FrontEnd
from spkv.io.archive_writer import ArchiveWriter, write_archive
from spkv.io.audio import read_audio
from spkv.io.audio_batches import are_long, batch_sources
from spkv.io.audio_decoder import forget_decoded
from spkv.io.front_end import front_end_key, front_end_notes
from spkv.io.journal import Extracted, Journal, keep_journal
from spkv.io.lineage import Lineage, digest_json
from spkv.io.wav_scp import AudioSource

log = logging.getLogger(__name__)


@dataclass
class _Tally:
    frames: int = 0
    reused: int = 0
    rates: Counter[int] = field(default_factory=Counter)


def extract_archive(
    sources: dict[str, AudioSource], options: FrontEnd, out: Path, lineage: Lineage, skip_bad: bool
) -> None:
    """Write the features of `sources`, whose commands the caller has already allowed."""
    require_usable(options)
    key, tally = front_end_key(options), _Tally()
    with keep_journal(out) as journal, write_archive(out, "features", key, lineage) as writer:
        writer.notes.update(front_end_notes(options))
        journal.follow(writer.draft)
        _extract_all(sources, options, journal, writer, tally)
        forget_decoded()
        _log_summary(tally, len(writer.ids), options)
        if writer.skipped:
            _judge(writer.skipped, len(sources), skip_bad, lineage.shard)


def _judge(bad: dict[str, str], total: int, skip_bad: bool, shard: Shard) -> None:
    name, reason = next(iter(bad.items()))
    # A shard may hold only bad recordings where the whole list does not.
    if len(bad) == total and (shard == WHOLE or not skip_bad):
        raise UserError(f"none of the {total} recordings is usable; {quoted(name)}: {reason}")
    if not skip_bad:
        raise UserError(
            f"{len(bad)} of the {total} recordings are bad, all listed above; {quoted(name)}: "
            f"{reason}\nMend them or pass --skip-bad; a rerun keeps the finished work."
        )
    log.warning(f"Skipped {len(bad)} of the {total} recordings")


def _extract_all(
    sources: dict[str, AudioSource],
    options: FrontEnd,
    journal: Journal,
    writer: ArchiveWriter,
    tally: _Tally,
) -> None:
    """Write the good recordings in order, and enter the others as skipped, with the reason."""
    key = front_end_key(options)

    def attempt(source: AudioSource) -> tuple[str, Extracted | str, bool]:
        digest = digest_json([key, __version__, source.stamp()])
        if kept := journal.find(digest):
            return digest, kept, True
        try:
            return digest, _extract(source, options), False
        except UserError as error:
            return digest, str(error), False

    with _map_batches(lambda batch: list(map(attempt, batch)), sources, options) as outcomes:
        results = progress(chain.from_iterable(outcomes), len(sources), "recordings")
        for name, (digest, result, reused) in zip(sources, results, strict=True):
            if isinstance(result, str):
                writer.skipped[name] = result
                log.warning(f"Bad recording {quoted(name)}: {result}")
                continue
            writer.add([name], [result.frames])
            journal.add(digest, result, writer.flush())
            tally.frames += len(result.frames)
            tally.reused += reused
            tally.rates[result.stored_rate] += 1


def _map_batches(
    work: Callable[[list[AudioSource]], Result], sources: dict[str, AudioSource], options: FrontEnd
) -> AbstractContextManager[Iterator[Result]]:
    batches = list(batch_sources(sources.values()))
    if are_long(sources.values()):  # they seldom need Python's lock, and are costly to send back
        return closing(parallel_map(work, batches))
    if len(batches) > 1:
        load_kernels(options)
    return forked_map(work, batches)


def _extract(source: AudioSource, options: FrontEnd) -> Extracted:
    *samples, _, stored_rate = read_audio(source, options.sample_frequency, allow_commands=True)
    try:
        # Popped, so that the front end holds the only reference and can free the samples early.
        return Extracted(compute_features(samples.pop(), options), stored_rate)
    except UserError as error:
        raise UserError(f"{source.name}: {error}") from None


def _log_summary(tally: _Tally, recordings: int, options: FrontEnd) -> None:
    hours = tally.frames * options.frame_shift / 3.6e6
    log.info(
        f"{recordings} recordings gave {tally.frames:,} frames ({hours:.2f} hours) "
        f"of {options.dimension} features"
    )
    for rate, count in sorted(tally.rates.items()):
        if rate != options.sample_frequency:
            log.info(f"Resampled {count} recordings from {rate} to {options.sample_frequency} Hz")
    if tally.reused:
        log.info(f"Reused {tally.reused} recordings from an earlier, unfinished run")
