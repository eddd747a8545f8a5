#!/usr/bin/env bash
# Any corpus, from audio to a results table.

# shellcheck source=../common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../common.sh"

usage="Usage: $0 [OPTIONS] DATA EXP

DATA holds the data directories train/, enroll/ and test/, and the file trials.
EXP gets scores/, results.tsv, report.html and log/. A rerun does only what is outdated."

parse_options -- "$@"
expect_arguments DATA EXP
data=$(absolute "${arguments[0]}")
[[ -d $data ]] || die "DATA: ${arguments[0]} is not a folder"
for needed in train/wav.scp train/utt2spk enroll/wav.scp test/wav.scp trials; do
  [[ -f $data/$needed ]] || die "$data has no $needed; DATA needs train/, enroll/, test/ and trials"
done
start_experiment "${arguments[1]}"

for chain in "${chains[@]}"; do
  # shellcheck source=/dev/null
  source "$recipes/chains/$chain.sh"
done

# The report reads all of EXP, so no record can tell that it is up to date.
spkv_run --always --name report "$exp/log/report" report "$data" "$exp"
