from pathlib import Path

from spkv.cli import importing
from spkv.cli.stage import stage
from spkv.corpora.ldc.switchboard import read_switchboard


@stage(example="spkv import-switchboard LDC99S79 data/swb2-phase2")
@importing.release_arguments
def command(allow_missing: bool, roots: tuple[Path, ...], out: Path) -> None:
    """Make a data directory of Switchboard II Phase 2, Phase 3 or Switchboard Cellular 2.

    Audio and tables are found by name anywhere under the ROOTS, which hold one of the three.
    """
    release = importing.open_release(roots, out)
    importing.save_corpus(read_switchboard(release), release, out, allow_missing)
