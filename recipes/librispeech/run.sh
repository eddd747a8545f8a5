#!/usr/bin/env bash
# Every chain on LibriSpeech through simulated telephone channels. It needs no licence.

# shellcheck source=../common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../common.sh"
# shellcheck source=../channels.sh
source "$recipes/channels.sh"

usage="Usage: $0 [OPTIONS] EXP

  --corpus DIR      LibriSpeech's top folder (default with --download: EXP/LibriSpeech)
  --download        fetch the parts that the folder lacks
  --parts LIST      which to fetch (default: the four dev and test parts, 1.3 GB;
                    train-clean-100 adds 6 GB and 251 training speakers)
  --mirror URL      where from, if not openslr.org
  --evaluate LIST   parts whose speakers are tested (default: test-clean,test-other);
                    tune on dev-clean,dev-other
  --prepare-only    stop when EXP/data is ready"

corpus='' download=false parts='' mirror='' evaluate='' prepare_only=false
parse_options corpus download parts mirror evaluate prepare-only -- "$@"
expect_arguments EXP
$download || [[ -n $corpus ]] || die "name LibriSpeech's folder with --corpus, or pass --download"
$download || [[ -d $corpus ]] || die "--corpus: $corpus is not a folder; --download would fill it"
$download || [[ -z $parts$mirror ]] || die "--parts and --mirror go with --download"
start_experiment "${arguments[0]}"
corpus=$(absolute "${corpus:-$exp/LibriSpeech}")

if $download; then
  # Not a step: a cluster's nodes may have no network.
  spkv download-librispeech ${parts:+"--parts=$parts"} ${mirror:+"--mirror=$mirror"} "$corpus"
fi
step prepare/cut import-librispeech --config "$(conf librispeech)" \
  ${evaluate:+"--evaluate=$evaluate"} "$corpus" "$exp/clean"
simulate_task "$exp/clean" "$exp/data" librispeech-channels \
  "$(<"$exp/clean/notice") The channels are simulated."

$prepare_only || run_custom "$exp/data"
