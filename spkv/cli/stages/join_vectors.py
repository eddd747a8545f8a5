from pathlib import Path

import click
import numpy as np

from spkv.base.shard import Shard
from spkv.cli.options import INPUT, OUTPUT, shard_option
from spkv.cli.stage import pass_lineage, stage
from spkv.io.archive import VectorArchive
from spkv.io.archive_writer import write_archive
from spkv.io.keys import derive_key
from spkv.io.lineage import Lineage, digest_json
from spkv.io.scores import require_replaceable
from spkv.io.trials import positions_in


@stage(example="spkv join-vectors train-vectors.h5 train-factors.h5 train-joined.h5")
@shard_option
@click.argument("vectors", type=INPUT, nargs=-1, required=True)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(lineage: Lineage, shard: Shard, vectors: tuple[Path, ...], out: Path) -> None:
    """Put each recording's vectors from several extractors end to end, joined by id.

    A recording that one of VECTORS skipped is skipped. Give the extractors in the same order for
    training, enrolment and test; the compatibility key records it.
    """
    require_replaceable(out, "join-vectors")
    first, *others = archives = [VectorArchive(path) for path in vectors]
    for other in others:
        other.require_ids(first.ids, "recordings", first.path)
        first.require_ids(other.ids, "recordings", other.path)
    key = derive_key("", "joined", digest_json([archive.header.key for archive in archives]))
    skipped = {name: why for archive in archives for name, why in archive.skipped.items()}
    ids = [name for name in first.ids if name not in skipped]
    ids = ids[shard.of(len(ids))]
    with write_archive(out, "vectors", key, lineage) as writer:
        if shard.index == 1:
            writer.skipped.update(skipped)
        aligned = [archive.take(positions_in(archive.ids, ids)) for archive in archives]
        for batch in aligned[0].batch_slices():
            writer.add(ids[batch], np.hstack([archive.read(batch) for archive in aligned]))
