import logging
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from spkv.base.shard import Shard
from spkv.cli.options import OUTPUT, InputPath, Number, shard_option, utts_option
from spkv.cli.stage import pass_lineage, stage
from spkv.features.options import FrontEnd
from spkv.io.lineage import Lineage
from spkv.io.lists import read_ids, require_some
from spkv.io.wav_scp import digest_sources, read_sources, refuse_commands

log = logging.getLogger(__name__)


def _front_end_options(function: Callable[..., None]) -> Callable[..., None]:
    """One option for each field of FrontEnd."""
    for option in reversed(fields(FrontEnd)):
        name, allowed = option.name.replace("_", "-"), option.metadata["allowed"]
        settings = {"default": option.default, "help": option.metadata["help"]}
        if option.type is bool:
            name += f"/--no-{name}"
        elif option.type is str:
            settings["type"] = click.Choice(allowed)
        else:
            settings["type"] = (click.IntRange if option.type is int else Number)(*allowed)
        function = click.option(f"--{name}", **settings)(function)
    return function


@stage(example="spkv extract-feats --config conf/mfcc-fishervoice.conf data/train train-feats.h5")
@click.argument("data_dir", type=InputPath(folder=True, digest=digest_sources))
@click.argument("out", type=OUTPUT)
@_front_end_options
@click.option("--skip-bad", is_flag=True, help="Record and leave out unusable recordings.")
@click.option("--allow-commands", is_flag=True, help="Run wav.scp's entries that end in |.")
@utts_option
@shard_option
@pass_lineage
def command(
    lineage: Lineage,
    data_dir: Path,
    out: Path,
    skip_bad: bool,
    allow_commands: bool,
    utts: Path | None,
    shard: Shard,
    **settings: Any,
) -> None:
    """Compute cepstral features for the recordings in DATA_DIR/wav.scp, or for its segments.

    The steps are MFCCs, RASTA, pitch, deltas, voice activity detection and normalisation. With no
    options the result is that of Kaldi's compute-mfcc-feats.

    If a recording is unusable, the stage finishes the others, lists the bad ones and fails. A
    rerun takes the finished work from OUT.checkpoint.
    """
    from spkv.cli.extraction import extract_archive  # loads the compiler

    options, sources = FrontEnd(**settings), read_sources(data_dir)
    for name, setting in options.idle().items():
        log.warning(f"--{name.replace('_', '-')} has no effect without {setting}")
    if utts:
        wanted = dict.fromkeys(read_ids(utts))
        require_some(wanted, utts, sources, data_dir)
        sources = {name: source for name, source in sources.items() if name in wanted}
    if not allow_commands:
        refuse_commands(sources.values(), data_dir)
    share = dict(list(sources.items())[shard.of(len(sources))])
    extract_archive(share, options, out, lineage, skip_bad)
