"""What an experiment's folder says of how it ran, and the paper's figures from its DATA."""

import csv
import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from spkv.base.errors import UserError, quoted
from spkv.io.header import open_hdf5
from spkv.io.lists import read_blocks

REFERENCE_COLUMNS = ["system", "eer", "min_dcf_x100", "source"]
LONGEST_ROW = 100_000  # characters that are read; the csv module refuses much more


@dataclass(frozen=True)
class Reference:
    """A paper's figures, as it prints them."""

    eer: str = ""
    min_dcf_x100: str = ""
    source: str = ""


@dataclass(frozen=True)
class Archives:
    curves: dict[str, list[tuple[str, float]]]  # model -> each pass's objective, with its name
    skipped: dict[tuple[str, str], str]  # (recording, reason) -> the first archive to lack it


def find_scores(exp: Path) -> dict[str, Path]:
    """Each system's file. A name that two files share keeps its suffix."""
    paths = [p for p in sorted((exp / "scores").glob("[!.]*")) if p.suffix in (".txt", ".h5")]
    stems = [path.stem for path in paths]
    return {path.stem if stems.count(path.stem) == 1 else path.name: path for path in paths}


def survey_archives(exp: Path, ignored: set[Path]) -> Archives:
    """Look through the finished archives, oldest first, except the resolved paths in `ignored`."""
    archives = Archives({}, {})
    paths = []
    for folder, subfolders, files in os.walk(exp):
        subfolders[:] = [name for name in subfolders if not name.endswith((".work", ".parts"))]
        paths += [Path(folder, name) for name in files if name.endswith(".h5")]
    wanted = (path for path in paths if path.exists() and path.resolve() not in ignored)
    for path in sorted(wanted, key=lambda path: path.stat().st_mtime):
        name = str(path.relative_to(exp).with_suffix(""))
        with suppress(UserError):  # another tool's file
            file, header = open_hdf5(path)
            with file:
                for recording, reason in file["skipped"].asstr()[()] if "skipped" in file else ():
                    archives.skipped.setdefault((recording, reason), name)
            if curve := header.notes.get("curve"):
                archives.curves[name] = [(str(label), float(value)) for label, value in curve]
    return archives


def read_references(path: Path) -> dict[str, Reference]:
    """Columns go by their names, and others than REFERENCE_COLUMNS are ignored."""
    if not path.exists():
        return {}
    lines = "".join(block for _, block in read_blocks(path)).split("\n")
    header: list[str] = []
    references = {}
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in next(csv.reader([line[:LONGEST_ROW]], "excel-tab"))]
        if not any(cells):
            continue
        if not header:
            header = [cell.lower() for cell in cells]
            fits, expected = set(REFERENCE_COLUMNS) <= set(header), "the header"
        else:
            named = dict(zip(header, cells, strict=False))
            system, *values = (named.get(column, "") for column in REFERENCE_COLUMNS)
            references[system] = Reference(*values)
            fits, expected = any(values) and all(map(_is_figure, values[:2])), "values for"
        if not fits:
            raise UserError(
                f"{path}, line {number}: expected {expected} '{' '.join(REFERENCE_COLUMNS)}' "
                f"parted by tabs, with numbers such as 6.02, found {quoted(line)}"
            )
    return references


def _is_figure(cell: str) -> bool:
    try:
        return 0 <= float(cell or 0) < math.inf
    except ValueError:
        return False
