from functools import partial
from pathlib import Path

import click

from spkv.base.shard import Shard
from spkv.cli.options import INPUT, OUTPUT, shard_option, utts_option
from spkv.cli.stage import pass_lineage, stage
from spkv.cli.streaming import map_batches
from spkv.io.archive import open_archive
from spkv.io.archive_writer import write_archive
from spkv.io.header import read_header
from spkv.io.lineage import Lineage
from spkv.io.subspaces import batch_bytes, load_extractor
from spkv.subspace.ivector import IvectorExtractor
from spkv.subspace.jfa import SUPERVECTORS


@stage(example="spkv extract-vectors extractor.h5 test-stats.h5 test-vectors.h5")
@click.option(
    "--supervector",
    type=click.Choice(SUPERVECTORS),
    help="With a JFA, write supervectors of this form in place of factors.",
)
@click.option(
    "--exact",
    is_flag=True,
    help="Sum an i-vector's precision in floats, not 16-bit integers. Other models always do.",
)
@utts_option
@shard_option
@click.argument("model", type=INPUT)
@click.argument("stats", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    supervector: str | None,
    exact: bool,
    utts: Path | None,
    shard: Shard,
    model: Path,
    stats: Path,
    out: Path,
) -> None:
    """Write one vector for each recording.

    An i-vector extractor gives i-vectors, a JFA gives the speaker factors (y, then z if it has D),
    and a Fishervoice model gives its reference vectors. A model built on a JFA also reads those
    factors in place of STATS, and one trained on vectors reads vectors.
    """
    recordings = open_archive(stats, "statistics", "vectors").select_listed(utts).shard(shard)
    extract, key = load_extractor(model, recordings.header, supervector)
    if exact and read_header(model).kind == IvectorExtractor.KIND:
        extract = partial(extract, exact=True)  # type: ignore[call-arg]
    with write_archive(out, "vectors", key, lineage) as writer:
        writer.skipped.update(recordings.skipped)
        for positions, vectors in map_batches(extract, recordings, batch_bytes(recordings)):
            writer.add(recordings.ids[positions], vectors)
