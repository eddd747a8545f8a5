#!/usr/bin/env bash
# The baseline: Kaldi's own programs, with the settings of its egs/sre08/v1 and a diagonal UBM.
# Features and posteriors are computed once and kept, and costly diagnostics are off.

set -euo pipefail
export LC_ALL=C OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

usage="Usage: $0 [--nj 1] [--num-gauss 512] [--rank 200] DATA EXP

Scores DATA/trials with Kaldi's i-vectors and PLDA, one system for both genders. Kaldi's programs
and sox must be on the path. Writes EXP/scores/kaldi.txt, which 'spkv report DATA EXP' shows beside
the other systems. Work and logs go in EXP/kaldi, and every run starts afresh."

die() {
  printf '%s: error: %s\n' "$0" "$*" >&2
  exit 1
}

nj=1 num_gauss=512 rank=200
while [[ ${1-} == -* ]]; do
  [[ $1 != *=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
  case $1 in
    -h | --help) echo "$usage" && exit ;;
    --nj) nj=${2-} ;;
    --num-gauss) num_gauss=${2-} ;;
    --rank) rank=${2-} ;;
    *) die "unknown option $1; --help lists the options" ;;
  esac
  [[ ${2-} =~ ^[1-9][0-9]*$ ]] || die "$1: expected a whole number from 1, found '${2-}'"
  shift 2
done
[[ $# == 2 && -n $2 ]] || die "expected DATA EXP after the options; see --help"
data=$1 exp=$2 dir=$2/kaldi
for needed in train/wav.scp train/utt2spk enroll/wav.scp test/wav.scp trials; do
  [[ -f $data/$needed ]] || die "$data has no $needed; DATA needs train/, enroll/, test/ and trials"
done
for program in ivector-extract sox; do
  command -v "$program" >/dev/null || die "$program is not on the path; this needs Kaldi and sox"
done
mkdir -p "$dir/log" "$exp/scores"

# logged NAME COMMAND...
logged() (
  trap - INT # a background job would ignore Ctrl-C
  log=$dir/log/$1.log
  trap '(($? == 0)) || die "a step failed; see $log"' EXIT
  ("${@:2}") 2>"$log"
)

# once NAME COMMAND...
once() {
  logged "$@"
  echo "kaldi/$1: done at $SECONDS s" >&2
}

# in_jobs NAME COMMAND... runs NJ copies at once, each with its own $job.
in_jobs() {
  local job pid pids=() failed=false
  for ((job = 1; job <= nj; job++)); do
    logged "$1.$job" "${@:2}" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid" || failed=true; done
  ! $failed || exit 1
  echo "kaldi/$1: done at $SECONDS s" >&2
}

# Kaldi wants lists sorted.
sorted() { tr -d '\r' <"$1" | awk NF | sort -k1,1; }

invert() { awk '{ of[$2] = of[$2] " " $1 } END { for (key in of) print key of[key] }' | sort -k1,1; }

# decodable PART prints wav.scp, through sox unless the part's first file is 16-bit WAV at 8 kHz.
decodable() {
  local first format
  read -r _ first < <(sorted "$data/$1/wav.scp" | sed -n 1p)
  format=$(for field in -t -b -r -c; do sox --i "$field" "$first" 2>/dev/null || true; done | xargs)
  sorted "$data/$1/wav.scp" | awk -v format="$format" -v q="'" '
    format == "wav 16 8000 1" && /\.wav$/ || /\| *$/ { print; next }
    {
      path = $0; side = ""
      sub(/^[ \t]*[^ \t]+[ \t]+/, "", path)
      if (path ~ /:[ABab]$/) side = path ~ /[Aa]$/ ? " remix 1" : " remix 2"
      sub(/:[ABab]$/, "", path)
      gsub(q, q "\"" q "\"" q, path)
      print $1, "sox -V1 " q path q " -t wav -e signed -b 16 -r 8000 -" side " |"
    }'
}

jobs_share() { awk -v nj="$nj" -v job="$job" '(NR - job) % nj == 0'; }

make_features() {
  local own=$dir/$1.$job
  local mfcc=(compute-mfcc-feats --sample-frequency=8000 --frame-length=20 --low-freq=20
    --high-freq=3700 --num-ceps=20)
  if [[ -f $data/$1/segments ]]; then
    sorted "$data/$1/segments" | jobs_share | awk 'NF == 3 { $4 = -1 } 1' |
      extract-segments "scp:$dir/$1.scp" - ark:- | "${mfcc[@]}" ark:- "ark:$own.mfcc"
  else
    jobs_share <"$dir/$1.scp" | "${mfcc[@]}" scp:- "ark:$own.mfcc"
  fi
  compute-vad --vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5 "ark:$own.mfcc" "ark:$own.vad"
  add-deltas --delta-window=3 "ark:$own.mfcc" ark:- |
    apply-cmvn-sliding --center=true --cmn-window=300 ark:- ark:- |
    select-voiced-frames ark:- "ark,s,cs:$own.vad" "ark:$own.feats"
}

# of_jobs PREFIX SUFFIX sets the array `files` to each job's file.
of_jobs() {
  local job
  files=()
  for ((job = 1; job <= nj; job++)); do files+=("$dir/$1.$job.$2"); done
}

start_ubm() {
  of_jobs train feats
  cat -- "${files[@]}" |
    gmm-global-init-from-feats --num-threads="$nj" --num-frames=500000 --num-iters=20 \
      --num-gauss="$num_gauss" --num-gauss-init=$(((num_gauss + 1) / 2)) \
      --min-gaussian-weight=0.0001 ark:- "$dir/ubm"
}

select_gaussians() {
  subsample-feats --n=5 "ark:$dir/train.$job.feats" "ark:$dir/fifth.$job.feats"
  gmm-gselect --n=30 "$dir/ubm" "ark:$dir/fifth.$job.feats" "ark:$dir/fifth.$job.gselect"
}

accumulate_ubm() {
  gmm-global-acc-stats --gselect="ark,s,cs:$dir/fifth.$job.gselect" "$dir/ubm" \
    "ark:$dir/fifth.$job.feats" "$dir/ubm.$job.acc"
}

# Removing a Gaussian would spoil the selection, so only the last pass may.
update_ubm() {
  of_jobs ubm acc
  gmm-global-sum-accs "$dir/ubm.acc" "${files[@]}"
  gmm-global-est --remove-low-count-gaussians="$1" --min-gaussian-weight=0.0001 "$dir/ubm" \
    "$dir/ubm.acc" "$dir/ubm"
}

make_posteriors() {
  gmm-global-get-post --n=20 --min-post=0.025 "$dir/ubm" "ark:$dir/$1.$job.feats" \
    "ark:$dir/$1.$job.post"
}

start_extractor() {
  gmm-global-to-fgmm "$dir/ubm" - |
    ivector-extractor-init --ivector-dim="$rank" --use-weights=false - "$dir/extractor"
}

accumulate_extractor() {
  ivector-extractor-acc-stats --compute-auxf=false "$dir/extractor" "ark:$dir/train.$job.feats" \
    "ark,s,cs:$dir/train.$job.post" "$dir/extractor.$job.acc"
}

update_extractor() {
  of_jobs extractor acc
  ((nj == 1)) || ivector-extractor-sum-accs "${files[@]}" "${files[0]}"
  ivector-extractor-est --num-threads="$nj" "$dir/extractor" "${files[0]}" "$dir/extractor"
}

extract_ivectors() {
  ivector-extract --compute-objf-change=false "$dir/extractor" "ark:$dir/$1.$job.feats" \
    "ark,s,cs:$dir/$1.$job.post" "ark:$dir/$1.$job.ivectors"
}

centred() {
  of_jobs "$1" ivectors
  cat -- "${files[@]}" | ivector-subtract-global-mean "$dir/mean" ark:- ark:- |
    ivector-normalize-length ark:- ark:-
}

projected() {
  centred "$1" | ivector-transform "$dir/lda" ark:- ark:- | ivector-normalize-length ark:- ark:-
}

train_back_end() {
  sorted "$data/train/utt2spk" >"$dir/utt2spk"
  invert <"$dir/utt2spk" >"$dir/spk2utt"
  local dim=$(($(wc -l <"$dir/spk2utt") - 1))
  ((dim < 150)) || dim=150
  ((dim < rank)) || dim=$rank
  of_jobs train ivectors
  cat -- "${files[@]}" | ivector-mean ark:- "$dir/mean"
  centred train | ivector-compute-lda --dim="$dim" ark:- "ark:$dir/utt2spk" "$dir/lda"
  projected train | ivector-compute-plda "ark:$dir/spk2utt" ark:- "$dir/plda"
}

# Models come from spk2utt, else utt2spk; any other model in the trials is a recording.
list_models() {
  if [[ -f $data/enroll/spk2utt ]]; then
    sorted "$data/enroll/spk2utt"
  elif [[ -f $data/enroll/utt2spk ]]; then
    sorted "$data/enroll/utt2spk" | invert
  fi | awk 'FILENAME == "-" { print; seen[$1]; next } !($1 in seen) { print $1, $1; seen[$1] }' \
    - "$dir/trials"
}

score_trials() {
  tr -d '\r' <"$data/trials" | awk 'NF { print $1, $2 }' >"$dir/trials"
  list_models >"$dir/models"
  projected test >"$dir/test.ark"
  projected enroll | ivector-mean "ark:$dir/models" ark:- ark:- "ark,t:$dir/counts" |
    ivector-normalize-length ark:- "ark:$dir/models.ark"
  ivector-plda-scoring --num-utts="ark:$dir/counts" "$dir/plda" "ark:$dir/models.ark" \
    "ark:$dir/test.ark" "$dir/trials" "$dir/scores"
  # Kaldi leaves out a trial with a side that is silent or unreadable. It gets a ratio of 1.
  awk 'NR == FNR { score[$1, $2] = $3; next } { print $1, $2, score[$1, $2] + 0 }' \
    "$dir/scores" "$dir/trials" >"$dir/all-scores"
  mv -- "$dir/all-scores" "$exp/scores/kaldi.txt"
}

for part in train enroll test; do
  decodable "$part" >"$dir/$part.scp"
  in_jobs "features-$part" make_features "$part"
done

once ubm-start start_ubm
in_jobs ubm-select select_gaussians
for pass in 1 2 3 4; do
  in_jobs "ubm-$pass-accumulate" accumulate_ubm
  once "ubm-$pass-update" update_ubm "$( ((pass == 4)) && echo true || echo false)"
done
for part in train enroll test; do in_jobs "posteriors-$part" make_posteriors "$part"; done

once extractor-start start_extractor
for pass in 1 2 3 4 5; do
  in_jobs "extractor-$pass-accumulate" accumulate_extractor
  once "extractor-$pass-update" update_extractor
done
for part in train enroll test; do in_jobs "ivectors-$part" extract_ivectors "$part"; done

once back-end train_back_end
once score score_trials
rm -- "$dir"/*.{mfcc,vad,feats,gselect,post,acc}
echo "kaldi: scored $(wc -l <"$dir/scores") of $(wc -l <"$dir/trials") trials; any others get 0" >&2
