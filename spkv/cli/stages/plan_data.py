from pathlib import Path

import click

from spkv.cli.options import InputPath, OutputPath, seed_option
from spkv.cli.stage import stage
from spkv.io.plan import digest_lists, write_plan

COHORT_SIZE = click.IntRange(min=2)


@stage(example="spkv plan-data --by-gender data plan")
@click.option("--by-gender", is_flag=True, help="One group for each gender, where they are given.")
@click.option("--z-size", type=COHORT_SIZE, default=800, help="Recordings in a group's Z cohort.")
@click.option("--t-size", type=COHORT_SIZE, default=300, help="Recordings in a group's T cohort.")
@seed_option
@click.argument("data", type=InputPath(folder=True, digest=digest_lists))
@click.argument("out", type=OutputPath(folder=True))
def command(by_gender: bool, z_size: int, t_size: int, seed: int, data: Path, out: Path) -> None:
    """Check an experiment's DATA, and write the lists that its chains work from.

    OUT gets the data directories train/, enroll/ and test/, the last two without labels, and a
    folder for each group named in OUT/groups. That holds the group's 'models' and 'trials', and
    the recording lists train, enroll, test, ubm, voice, channel, fishervoice, svm, z-cohort and
    t-cohort. A list in DATA/lists/ replaces the default of its name.
    """
    write_plan(data, out, by_gender, (z_size, t_size), seed)
