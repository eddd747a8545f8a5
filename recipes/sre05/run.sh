#!/usr/bin/env bash
# The GFT paper's experiment: train on SRE04, and test on SRE05's 1conv4w-1conv4w.

# shellcheck source=../nist.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../nist.sh"

usage="Usage: $0 --sre05 DIR --sre04 DIR [OPTIONS] EXP

For chains other than gft, --swb2-phase2 DIR, --swb2-phase3 DIR and --swb-cell2 DIR add training
data. SRE06 cannot, since it reuses SRE05's speakers and files.

$nist_usage"
systems=gft

parse_nist_options "sre05 sre04 swb2-phase2 swb2-phase3 swb-cell2" -- "$@"
given sre04 || die "--sre04 DIR is needed; see --help"
prepare_data --gender "$gender"
role ubm utt2spk sre04
cp "$recipes/sre05/reference.tsv" "$data/reference.tsv"
if [[ $gender != both ]]; then
  echo "NIST SRE05, gender $gender alone. The paper's figures are for both genders." >"$data/notice"
fi
run_nist
