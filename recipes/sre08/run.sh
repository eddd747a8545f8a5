#!/usr/bin/env bash
# The Fishervoice paper's experiment: SRE08's short2-short3, male, condition 6.

# shellcheck source=../nist.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../nist.sh"

usage="Usage: $0 --sre08 DIR TRAINING_CORPUS... [--condition 1..8|all] [OPTIONS] EXP

Training corpora, one or more (the paper has all): --sre04 DIR, --sre05 DIR, --sre06 DIR,
--swb2-phase2 DIR, --swb2-phase3 DIR, --swb-cell2 DIR. The paper's trials, male and condition 6,
are the default.

$nist_usage"
systems=fishervoice gender=m condition=6
conf_dirs=("$project/conf/sre08")

parse_nist_options "sre08 sre04 sre05 sre06 swb2-phase2 swb2-phase3 swb-cell2" condition -- "$@"
prepare_data --gender "$gender" --condition "$condition"
role ubm core "sre04 sre05"
fishervoice_roles
cp "$recipes/sre08/reference.tsv" "$data/reference.tsv"

departures=''
[[ $gender$condition == m6 ]] || departures=", gender $gender and condition $condition"
for corpus in "${corpora[@]:1}"; do given "$corpus" || departures+=", no $corpus"; done
[[ -z $departures ]] || echo "Unlike the paper, this run has${departures#,}." >"$data/notice"
run_nist
