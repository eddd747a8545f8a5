from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from spkv.cli.options import INPUT, InputPath, OutputPath, utts_option
from spkv.cli.stage import pass_lineage, stage
from spkv.io.exchange.convert import Conversion
from spkv.io.exchange.kaldi_tables import files_of_script
from spkv.io.exchange.specifiers import parse_input, parse_output
from spkv.io.header import digest_of
from spkv.io.lineage import Lineage, digest_json


class Source(InputPath):
    def __init__(self) -> None:
        super().__init__(digest=self._digest)
        self._scripts: set[Path] = set()

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        source = parse_input(value)
        if source.form == "scp":
            self._scripts.add(source.path)
        return source

    def _digest(self, path: Path) -> str:
        """A script stays the same when its archives are written again, so they count too."""
        if not (path in self._scripts and path.is_file()):
            return digest_of(path)
        stamps = {}
        for file in files_of_script(path):
            with suppress(OSError):
                stamps[file] = (status := Path(file).stat()).st_size, status.st_mtime_ns
        return digest_json([digest_of(path), stamps])


class Target(OutputPath):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return parse_output(value)


@stage(example="spkv copy --name ecapa scp:xvector.scp vectors.h5")
@click.argument("source", metavar="IN", type=Source())
@click.argument("target", metavar="OUT", type=Target())
@click.option(
    "--name",
    default=Conversion.name,
    help="What made the imported data. Imports meet if their names and dimensions are equal.",
)
@click.option(
    "--like", type=INPUT, help="Give the import the key of these features, vectors or this UBM."
)
@utts_option
@click.option("--ids", type=INPUT, help="A list whose first column names a .npy file's rows.")
@click.option("--compress", is_flag=True, help="Write Kaldi's compressed matrices, which is lossy.")
@click.option("--skip-bad", is_flag=True, help="Record empty and non-finite entries as skipped.")
@click.option("--allow-commands", is_flag=True, help="Run piped specifiers and scp entries.")
@pass_lineage
def command(lineage: Lineage, **arguments: Any) -> None:
    """Convert features, vectors and diagonal GMMs. IN and OUT are each one of:

    \b
      FILE.h5                 spkv's own; the copy of a merged archive stands alone
      ark:FILE  ark,t:FILE    a Kaldi archive, binary or text; FILE may be -
      scp:FILE                a Kaldi script (input), whose entries may be .npy files
      ark,scp:ARK,SCP         an archive and its script (output)
      gmm:FILE  gmm,t:FILE    a Kaldi diagonal GMM, such as final.dubm
      FILE.npz                an array for each id; or ids and data; or a GMM's
                              weights, means and variances
      FILE.npy                vectors, with --ids; written with FILE.npy.ids
      FOLDER                  a .npy file for each recording (input)

    Matrices are features; vectors, and matrices of one row, are vectors.
    """
    Conversion(lineage=lineage, **arguments).run()
