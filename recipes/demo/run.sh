#!/usr/bin/env bash
# Synthetic voices through simulated channels, and then the real recipe, at small sizes.

# shellcheck source=../common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../common.sh"
# shellcheck source=../channels.sh
source "$recipes/channels.sh"

usage="Usage: $0 [OPTIONS] [EXP]

EXP (default: exp/demo) gets the corpus, the scores, results.tsv, report.html and plots/."

systems=gft,fishervoice,ivector
conf_dirs=("$project/conf/demo")
parse_options -- "$@"
((${#arguments[@]})) || arguments=(exp/demo)
expect_arguments EXP
start_experiment "${arguments[0]}"

step prepare/voices synthesize-voices --config "$(conf voices)" "$exp/clean"
simulate_task "$exp/clean" "$exp/data" channels \
  "Synthetic voices, simulated channels, small models (gft-512 is not full size): no guide to real speech."

run_custom "$exp/data"
