from pathlib import Path

import click

from spkv.cli.comma_list import CommaList
from spkv.cli.options import OutputPath
from spkv.cli.stage import progress, stage
from spkv.corpora.librispeech import PARTS, digest_corpus
from spkv.corpora.librispeech_download import OPENSLR, SMALL_PARTS, download_part


@stage(example="spkv download-librispeech --parts dev-clean,test-clean LibriSpeech")
@click.argument("corpus", type=OutputPath(folder=True, digest=digest_corpus))
@click.option(
    "--parts",
    type=CommaList(click.Choice(PARTS)),
    default=",".join(SMALL_PARTS),
    help=f"Out of {', '.join(PARTS)}.",
)
@click.option("--mirror", default=OPENSLR, help="The address of the folder that has PART.tar.gz.")
def command(corpus: Path, parts: tuple[str, ...], mirror: str) -> None:
    """Download parts of LibriSpeech (CC BY 4.0), check their MD5 sums, and unpack them in CORPUS.

    A part that is already there is left alone. Each default part is about 340 MB.
    """
    for part in parts:
        download_part(part, mirror, corpus, progress)
