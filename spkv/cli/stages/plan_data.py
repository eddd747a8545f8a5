from pathlib import Path
from typing import Any

import click

from spkv.cli.options import COUNT, InputPath, OutputPath, seed_option
from spkv.cli.stage import stage
from spkv.io.plan import PlanOptions, digest_lists, write_plan

COHORT_SIZE = click.IntRange(min=2)


@stage(example="spkv plan-data --by-gender data plan")
@click.option("--by-gender", is_flag=True, help="One group for each gender, where they are given.")
@click.option(
    "--min-speakers",
    type=COUNT,
    default=2,
    help="Pool the genders after all, if one has fewer training speakers than this.",
)
@click.option("--z-size", type=COHORT_SIZE, default=800, help="Recordings in a group's Z cohort.")
@click.option("--t-size", type=COHORT_SIZE, default=300, help="Recordings in a group's T cohort.")
@seed_option
@click.argument("data", type=InputPath(folder=True, digest=digest_lists))
@click.argument("out", type=OutputPath(folder=True))
def command(data: Path, out: Path, **options: Any) -> None:
    """Check an experiment's DATA, and write the lists that its chains work from.

    OUT gets the data directories train/, enroll/ and test/, the last two without labels, and a
    folder for each group named in OUT/groups. That holds the group's 'models' and 'trials', and
    the recording lists train, enroll, test, ubm, voice, channel, fishervoice, svm, z-cohort and
    t-cohort. A list in DATA/lists/ replaces the default of its name.
    """
    write_plan(data, out, PlanOptions(**options))
