import json
import logging
import math
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from spkv.base.errors import UserError
from spkv.cli.options import INPUT
from spkv.cli.replay import MODEL, TEST, Replay
from spkv.cli.stage import stage
from spkv.io.ancestry import Ancestry, experiment_of
from spkv.io.header import find_header
from spkv.io.scores import read_scores
from spkv.io.wav_scp import parse_source

log = logging.getLogger(__name__)


@stage(example="spkv verify exp/calibration.h5 known.wav questioned.wav")
@click.argument("calibration", type=INPUT)
@click.argument("first")
@click.argument("second")
@click.option(
    "--exp",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder with the system's files. Default: the experiment behind CALIBRATION.",
)
@click.option(
    "--gender", type=click.Choice(["m", "f"]), help="Chooses between systems trained by gender."
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(
    calibration: Path, first: str, second: str, exp: Path | None, gender: str | None, as_json: bool
) -> None:
    """Print the log-likelihood ratio that the audio files FIRST and SECOND have one speaker.

    CALIBRATION comes from 'spkv train-fusion'. Both files go through the very front end, models,
    normalisation and fusion that made its training scores, which are found by their lineage.
    FIRST is enrolled and SECOND is the test. A side of a call is call.wav:A or call.wav:B.

    With a score file as CALIBRATION, the result is on that file's scale.
    """
    if not (header := find_header(calibration)):
        raise UserError(f"{calibration} has no spkv header; expected train-fusion's output")
    header.require_kind("fusion", "scores")
    for entry in (first, second):
        if not Path(parse_source(entry).location).is_file() or "\n" in entry:
            raise UserError(f"{entry} is not an audio file that exists")
    ancestry = Ancestry((exp or experiment_of(header)).absolute())
    with TemporaryDirectory() as work:
        replay = Replay(ancestry, {MODEL: first, TEST: second}, gender, Path(work))
        logging.disable(logging.WARNING)  # the stages would speak of temporary files
        try:
            scored = replay.fuse(header) if header.kind == "fusion" else replay.redo(header)
        finally:
            logging.disable(logging.NOTSET)
        score = float(read_scores(scored).values[0])
    calibrated = header.kind == "fusion" or header.notes.get("calibrated")
    if as_json:
        print(json.dumps({"score": score, "llr": score if calibrated else None}))
        return
    print(f"{score:.4f}")
    if not calibrated:
        log.warning("This is a score and no likelihood ratio; 'spkv train-fusion' calibrates it.")
        return
    favoured, other = ("one speaker", "two") if score >= 0 else ("two speakers", "one")
    log.info(
        f"Natural logarithm: the recordings are {math.exp(min(abs(score), 700)):.3g} times as "
        f"likely from {favoured} as from {other}, if they are like those of the calibration."
    )
