# shellcheck shell=bash
# What the NIST recipes share; docs/nist.md describes them.

# shellcheck source=recipes/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

gender=both
allow_missing=false
corpus_options=() # triples of corpus, importer's option (or `root`) and value
background=()     # the training corpora that were given

# shellcheck disable=SC2034
nist_usage="A corpus option may be repeated, for each disc, part or folder of keys. --sreNN-NAME VALUE
passes --NAME VALUE to import-sreNN, as in --sre05-key FILE.

  --gender m|f|both  whose trials to run
  --allow-missing    train on what there is, even if many files are missing

EXP gets data/, scores/, submissions/, results.tsv, report.html and log/."

# parse_nist_options "CORPUS..." OWN... -- "$@" is parse_options with options for those corpora.
parse_nist_options() {
  local name value corpus rest=()
  read -r -a corpora <<<"$1"
  shift
  while (($#)); do
    name=${1%%=*}
    for corpus in "${corpora[@]}" ''; do
      [[ $name == "--$corpus" || $name == "--$corpus"-* ]] && break
    done
    if [[ -z $corpus ]]; then
      rest+=("$1")
    else
      if [[ $1 != *=* ]]; then
        [[ $# -gt 1 && $2 != --* ]] || die "$1 needs a value"
        shift
        value=$1
      else
        value=${1#*=}
      fi
      if [[ $name == "--$corpus" ]]; then
        [[ -d $value ]] || die "$name: '$value' is not a folder"
        corpus_options+=("$corpus" root "$(absolute "$value")")
      else
        corpus_options+=("$corpus" "--${name#"--$corpus"-}" "$value")
      fi
    fi
    shift
  done
  parse_options gender allow-missing "${rest[@]}"
  expect_arguments EXP
  [[ $gender =~ ^(m|f|both)$ ]] || die "--gender: expected m, f or both, found '$gender'"
  for corpus in "${corpora[@]}"; do
    gather_options "$corpus"
    if ((${#roots[@]})); then
      [[ $corpus == "${corpora[0]}" ]] || background+=("$corpus")
    elif [[ $corpus == "${corpora[0]}" || ${#importing[@]} -gt 0 ]]; then
      die "--$corpus DIR is needed; see --help"
    fi
  done
  ((${#background[@]})) || die "there is nothing to train on; see --help for the training corpora"
}

# gather_options CORPUS sets the arrays `roots` and `importing`.
gather_options() {
  local i
  roots=() importing=()
  for ((i = 0; i < ${#corpus_options[@]}; i += 3)); do
    if [[ ${corpus_options[i]} != "$1" ]]; then
      continue
    elif [[ ${corpus_options[i + 1]} == root ]]; then
      roots+=("${corpus_options[i + 2]}")
    else
      importing+=("${corpus_options[i + 1]}=${corpus_options[i + 2]}")
    fi
  done
}

# given CORPUS... succeeds if any of them is among the training corpora.
given() {
  local corpus
  for corpus; do [[ " ${background[*]} " == *" $corpus "* ]] && return; done
  return 1
}

# import_corpus CORPUS OPTIONS... writes EXP/corpora/CORPUS.
import_corpus() {
  gather_options "$1"
  step "data/import-$1" "import-${1/#swb*/switchboard}" --allow-missing="$allow_missing" "${@:2}" \
    ${importing[@]+"${importing[@]}"} "${roots[@]}" "$exp/corpora/$1"
}

# prepare_data OPTIONS... imports the first corpus as the task, with these options, and makes
# train/ of the others, without anyone who speaks in the first.
prepare_data() {
  local corpus
  start_experiment "${arguments[0]}"
  data=$exp/data
  import_corpus "${corpora[0]}" --task "$data" "$@"
  for corpus in "${background[@]}"; do import_corpus "$corpus"; done
  step data/combine combine-data --reconcile --exclude "$exp/corpora/${corpora[0]}" \
    --exclude "$data/enroll" --exclude "$data/test" "${background[@]/#/"$exp/corpora/"}" \
    "$exp/corpora/background"
  step data/train subset-data --gender "$gender" "$exp/corpora/background" "$data/train"
  # An earlier run may have had other corpora.
  rm -f "$data"/lists/{ubm,voice,channel,fishervoice,svm,z-cohort,t-cohort} "$data/notice"
  mkdir -p "$data/lists"
}

# role NAME LIST "CORPUS..." OPTIONS... fills DATA/lists/NAME from each corpus's LIST. Where none
# of the corpora was given, the role falls to all of train/.
role() {
  local corpus sources=()
  for corpus in $3; do
    if given "$corpus"; then sources+=(--utts "$exp/corpora/$corpus/$2"); fi
  done
  ((${#sources[@]})) || return 0
  step "data/list-$1" subset-data "${sources[@]}" "${@:4}" "$data/train" "$exp/corpora/roles/$1"
  cp "$exp/corpora/roles/$1/utt2spk" "$data/lists/$1"
}

# The Fishervoice paper's corpus for each role but the UBM. SRE08, which the paper does not train
# on, goes with SRE06.
fishervoice_roles() {
  local mixer="sre04 sre05 sre06 sre08" t="sre04 sre05" z="sre06 sre08 swb2-phase2 swb2-phase3"
  role voice utt2spk "${background[*]}" --config "$(conf list-voice)"
  role channel utt2spk "$mixer" --config "$(conf list-channel)"
  role fishervoice utt2spk "$mixer" --config "$(conf list-fishervoice)"
  # A T-norm speaker may be in neither the Z cohort nor the SVMs' background, so the three lists
  # are made together or not at all.
  # shellcheck disable=SC2086
  if given $t && given $z; then
    local apart=(--exclude "$exp/corpora/roles/t-cohort")
    role t-cohort utt2spk "$t" --config "$(conf list-t-cohort)"
    role z-cohort utt2spk "$z" --config "$(conf list-z-cohort)" "${apart[@]}"
    role svm utt2spk "${background[*]}" --config "$(conf list-svm)" "${apart[@]}"
  fi
}

# Every real corpus has a few sides with no speech. This adds --skip-bad to each front end.
skip_bad_recordings() {
  local folder file text own=$exp/data/conf
  mkdir -p "$own"
  for folder in "$project/conf" ${conf_dirs[@]+"${conf_dirs[@]}"}; do
    for file in "$folder"/[ml]fcc-*.conf; do
      [[ -f $file ]] || continue
      text=$(<"$file")
      grep -Eiq '^[^#]*--skip[-_]bad' "$file" || text+=$'\n--skip-bad'
      printf '%s\n' "$text" >"$own/${file##*/}"
    done
  done
  conf_dirs+=("$own")
}

# run_nist checks DATA, runs the chains, and writes each system's scores in NIST's format.
run_nist() {
  local scores
  # The check keeps --skip-bad from hiding a disc that is unreadable.
  step data/validate validate-data --config "$(conf validate-nist)" "$data"
  skip_bad_recordings
  run_custom "$data"
  for scores in "$exp"/scores/*.txt; do
    step "submissions/$(basename "$scores" .txt)" write-submission --task "${corpora[0]}" \
      "$scores" "$data/enroll" "$exp/submissions/${scores##*/}"
  done
}
