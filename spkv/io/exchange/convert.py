"""Conversions between archives and other tools' files, one entry at a time."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from spkv.base.errors import UserError, examples, quoted
from spkv.base.memory import require_memory
from spkv.gmm.model import Gmm
from spkv.io.archive import ARCHIVE_TYPES, Archive, open_archive
from spkv.io.archive_writer import write_archive
from spkv.io.atomic import atomic_path
from spkv.io.exchange import kaldi_objects, kaldi_tables, numpy_files
from spkv.io.exchange.checks import (
    Batch,
    checked_batches,
    checked_gmm,
    imported_key,
    report_skipped,
)
from spkv.io.exchange.kaldi_tables import Entry
from spkv.io.exchange.specifiers import Specifier
from spkv.io.header import read_header, refuse_other_kind
from spkv.io.lineage import Lineage
from spkv.io.lists import read_ids, read_lines, write_rows
from spkv.io.models import save_model
from spkv.io.ubm import load_ubm

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Conversion:
    source: Specifier
    target: Specifier
    lineage: Lineage
    name: str = "imported"
    like: Path | None = None
    utts: Path | None = None
    ids: Path | None = None
    compress: bool = False
    skip_bad: bool = False
    allow_commands: bool = False

    def run(self) -> None:
        for specifier in (self.source, self.target):
            if specifier.command and not self.allow_commands:
                raise UserError(f"{specifier} is a command; give --allow-commands to run it")
        if self.compress and (self.target.form != "ark" or self.target.text):
            raise UserError("--compress applies to a binary ark: output")
        if self.ids and self.source.form != "npy":
            raise UserError("--ids names the rows of a .npy file; --utts chooses recordings")
        if self.target.form != "spkv":
            for path in filter(None, (self.target.path, self.target.script)):
                refuse_other_kind(path, "another tool's format")
        if self.source.form == "spkv":
            self._copy_own()
        elif gmm := self._foreign_gmm():
            gmm = checked_gmm(gmm, str(self.source))
            self._write_gmm(gmm, self._key(gmm.dimension))
        else:
            self._copy_foreign()

    def _copy_own(self) -> None:
        if self.like or self.name != Conversion.name:
            raise UserError(f"{self.source} keeps its key; --name and --like are for imports")
        if read_header(self.source.path).kind in ("gmm", "gft"):
            ubm = load_ubm(self.source.path)
            self._write_gmm(ubm.gmm, ubm.feature_keys[0])
            return
        archive = open_archive(self.source.path).select_listed(self.utts)
        folder = archive.path.resolve().parent
        self._spare(folder / part for part in archive.header.notes.get("parts", ()))
        if self.target.form != "spkv":
            self._export(archive.KIND, _entries_of(archive))
            if archive.skipped:
                log.warning(f"the record of {len(archive.skipped)} skipped recordings is not kept")
            return
        with write_archive(self.target.path, archive.KIND, archive.header.key, self.lineage) as out:
            out.skipped.update(archive.skipped)
            out.notes.update({k: v for k, v in archive.header.notes.items() if k != "parts"})
            for positions in archive.batch_slices():
                out.add(archive.ids[positions], archive.read(positions))

    def _copy_foreign(self) -> None:
        skipped: dict[str, str] = {}
        batches = self._foreign_batches(skipped)
        first = next(batches)
        # Extractors save an embedding as (D,), (1, D) or (1, 1, D).
        kind = "vectors" if all(len(values) == 1 for values in first[1]) else "features"
        batches = chain([first], batches)
        if self.target.form != "spkv":
            pairs = (zip(batch[0], self._as(kind, batch), strict=True) for batch in batches)
            self._export(kind, chain.from_iterable(pairs))
            return
        key = self._key(first[1][0].shape[-1])
        with write_archive(self.target.path, kind, key, self.lineage) as out:
            for batch in batches:
                out.add(batch[0], self._as(kind, batch))
            out.skipped.update(skipped)
        log.info(f"{len(out.ids)} recordings' {kind}, under the key {key}")

    def _foreign_batches(self, skipped: dict[str, str]) -> Iterator[Batch]:
        """At least one batch. It raises before it ends, so that a refusal leaves no output."""
        wanted = dict.fromkeys(read_ids(self.utts)) if self.utts else None
        offered: list[str] = []

        def is_wanted(name: str) -> bool:
            offered.append(name)
            return wanted is None or name in wanted

        if self.source.form == "scp":
            lines = kaldi_tables.read_script(self.source)
            self._spare(map(Path, {line.source for line in lines}))
            lines = [line for line in lines if is_wanted(line.name)]
            entries = kaldi_tables.read_scripted(self.source, lines, self.allow_commands)
        else:
            entries = (entry for entry in self._foreign_entries() if is_wanted(entry[0]))
        count = 0
        for batch in checked_batches(entries, str(self.source), skipped):
            count += len(batch[0])
            yield batch
        report_skipped(skipped, str(self.source), self.skip_bad)
        if wanted and offered and not count:
            raise UserError(
                f"none of the {len(wanted)} ids in {self.utts} ({examples(wanted, 1)}) is among "
                f"the {len(offered)} in {self.source} ({examples(offered, 1)})"
            )
        if not count:
            raise UserError(f"{self.source} holds no usable matrix or vector (0 entries)")
        if absent := sorted((wanted or {}).keys() - set(offered)):
            log.warning(f"{len(absent)} ids in {self.utts} are not there: {examples(absent)}")

    def _foreign_entries(self) -> Iterator[Entry]:
        form, path = self.source.form, self.source.path
        if form == "npy":
            if not self.ids:
                raise UserError(f"{path} holds no ids; give --ids, a list with a line for each row")
            ids = [line.split()[0] for _, line in read_lines(self.ids)]
            rows = numpy_files.read_npy(path)
            return numpy_files.name_rows(rows, path, ids, f"the lines of {self.ids}")
        if form == "ark":
            return kaldi_tables.read_ark(self.source)
        return numpy_files.read_npz(path) if form == "npz" else numpy_files.read_folder(path)

    def _as(self, kind: str, batch: Batch) -> Any:
        """A batch of matrices in the form that an archive of `kind` takes."""
        if kind == "features":
            return batch[1]
        if len(rows := np.concatenate(batch[1])) > len(batch[0]):
            name = next(name for name, values in zip(*batch, strict=True) if len(values) > 1)
            raise UserError(f"{self.source}: {quoted(name)} is a matrix among vectors")
        return rows

    def _export(self, kind: str, entries: Iterator[Entry]) -> None:
        form, path = self.target.form, self.target.path
        if kind == "statistics" or form == "gmm" or (kind, form) == ("features", "npy"):
            remedy = "h5py reads them" if kind == "statistics" else "name an ark: or a .npz file"
            raise UserError(f"{self.source} holds {kind}, which do not fit {self.target}; {remedy}")
        if self.compress and kind != "features":
            raise UserError(f"{self.source} holds {kind}; Kaldi compresses only matrices")
        if form == "ark":
            kaldi_tables.write_ark(self.target, entries, self.compress)
        elif kind == "features":
            numpy_files.write_npz(path, entries)
        else:
            ids, rows = [], []
            for name, row in entries:
                ids.append(name)
                rows.append(row)
            require_memory(2 * sum(row.nbytes for row in rows), str(path), "write an ark: instead")
            if form == "npz":
                numpy_files.write_npz(path, [("ids", np.array(ids)), ("data", np.array(rows))])
                return
            with atomic_path(path) as temporary, temporary.open("wb") as stream:
                np.save(stream, np.array(rows))
                write_rows(path.with_name(f"{path.name}.ids"), zip(ids))

    def _foreign_gmm(self) -> Gmm | None:
        if self.source.form == "npz":
            return numpy_files.read_npz_gmm(self.source.path)
        if self.source.form != "gmm":
            return None
        with kaldi_tables.open_input(self.source.path, self.source.command) as stream:
            try:
                return kaldi_objects.read_gmm(stream)
            except kaldi_objects.Malformed as error:
                raise UserError(f"{self.source}: {error}") from None

    def _write_gmm(self, gmm: Gmm, key: str) -> None:
        if self.utts or self.target.form in ("ark", "npy"):
            raise UserError(
                f"{self.source} holds a GMM, which has no recordings and goes to gmm:FILE, "
                "a .npz file or a .h5 file"
            )
        if self.target.form == "spkv":
            save_model(self.target.path, gmm, key, self.lineage)
        elif self.target.form == "npz":
            numpy_files.write_npz(self.target.path, asdict(gmm).items())
        else:
            with kaldi_tables.open_output(self.target) as stream:
                stream.write(kaldi_objects.encode_gmm(gmm, not self.target.text))

    def _key(self, dimension: int) -> str:
        if not self.like:
            return imported_key(self.name, dimension)
        if read_header(self.like).kind in ARCHIVE_TYPES:
            archive = open_archive(self.like, "features", "vectors")
            key, expected = archive.header.key, archive.entry_shape[-1]
        else:
            ubm = load_ubm(self.like)
            key, expected = ubm.feature_keys[0], ubm.gmm.dimension
        if dimension != expected:
            raise UserError(
                f"{self.source} has {dimension} dimensions and {self.like} has {expected}"
            )
        return key

    def _spare(self, needed: Iterable[Path]) -> None:
        """Refuse to write over a file that the input refers to."""
        written = {path.resolve() for path in (self.target.path, self.target.script) if path}
        for path in needed:
            if path.resolve() in written:
                raise UserError(f"{self.source} refers to {path}; name another output")


def _entries_of(archive: Archive[Any]) -> Iterator[Entry]:
    for positions in archive.batch_slices():
        yield from zip(archive.ids[positions], archive.read(positions), strict=True)
