#!/usr/bin/env bash
# Every chain on SRE04's 1side-1side trials, trained on whichever other corpora are given.

# shellcheck source=../nist.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../nist.sh"

usage="Usage: $0 --sre04 DIR TRAINING_CORPUS... [OPTIONS] EXP

Training corpora, one or more: --sre05 DIR, --sre06 DIR, --sre08 DIR, --swb2-phase2 DIR,
--swb2-phase3 DIR, --swb-cell2 DIR.

$nist_usage"

parse_nist_options "sre04 sre05 sre06 sre08 swb2-phase2 swb2-phase3 swb-cell2" -- "$@"
prepare_data --gender "$gender"
role ubm core "sre05 sre06 sre08"
fishervoice_roles
{ cat "$recipes/sre05/reference.tsv" && tail -n +2 "$recipes/sre08/reference.tsv"; } >"$data/reference.tsv"
echo "NIST SRE04, 1side-1side. The papers' figures are for other trials, of SRE05 and SRE08." \
  >"$data/notice"
run_nist
