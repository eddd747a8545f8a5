# shellcheck shell=bash
# What every recipe and chain uses; docs/recipes.md describes it. A recipe goes:
#
#   source "$(dirname -- "${BASH_SOURCE[0]}")/../common.sh"
#   usage="Usage: $0 [OPTIONS] EXP"
#   size=small                      # the default of the recipe's own option, --size
#   parse_options size -- "$@"      # sets $size, the common options and the array `arguments`
#   expect_arguments EXP
#   start_experiment "${arguments[0]}"
#   step prepare STAGE ... "$exp/data"
#   run_custom "$exp/data"

set -euo pipefail

recipes=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)
project=$(dirname -- "$recipes")

chain_names=$(cd "$recipes/chains" && printf '%s,' *.sh)
chain_names=${chain_names//.sh,/,}
chain_names=${chain_names%,}

# The common options. A recipe may change these defaults before it calls parse_options.
systems=$chain_names
cmd=local
nj=1
precise=false
conf_dirs=() # searched from last to first, and then conf/
usage="Usage: $0 [OPTIONS]"
data='' # the recipe sets it before it calls plan, publish or fuse

die() {
  printf '%s: error: %s\n' "$0" "$*" >&2
  exit 1
}

show_help() {
  cat <<END
$usage

Options of every recipe:
  --systems LIST  chains to run, separated by commas, out of $chain_names
                  (default: $systems)
  --cmd WHERE     local, slurm or sge (default: $cmd)
  --nj N          jobs for each step that can be split (default: $nj)
  --conf DIR      a folder whose files replace those of the same name in conf/; may be repeated
  --precise       do without the shortcuts that make the stages fast, to see what they cost
END
}

# parse_options OWN... -- "$@"
# Each OWN names an option of the recipe: `data-root` sets $data_root from `--data-root X` or
# `--data-root=X`. An option whose default is `true` or `false` is a flag.
parse_options() {
  local _own=" " _name _value _variable
  while [[ $1 != -- ]]; do
    _own+="${1//_/-} "
    shift
  done
  shift
  arguments=()
  while (($#)); do
    case $1 in
      -h | --help) show_help && exit ;;
      --) arguments+=("${@:2}") && break ;;
      -?*) _name=${1%%=*} && _name=${_name#--} && _name=${_name//_/-} ;;
      *) arguments+=("$1") && shift && continue ;;
    esac
    [[ $_name =~ ^[a-z0-9-]+$ && " systems cmd nj conf precise$_own" == *" $_name "* ]] ||
      die "unknown option ${1%%=*}; --help lists the options"
    _variable=${_name//-/_}
    if [[ $1 == *=* ]]; then
      _value=${1#*=}
    elif [[ ${!_variable-} =~ ^(true|false)$ ]]; then
      _value=true
    else
      [[ $# -gt 1 && $2 != --* ]] || die "$1 needs a value"
      shift
      _value=$1
    fi
    [[ ! ${!_variable-} =~ ^(true|false)$ || $_value =~ ^(true|false)$ ]] ||
      die "--$_name: expected true or false, found '$_value'"
    if [[ $_name == conf ]]; then conf_dirs+=("$_value"); else printf -v "$_variable" %s "$_value"; fi
    shift
  done
  check_options
}

check_options() {
  local name folder file
  read -r -a chains <<<"${systems//,/ }"
  ((${#chains[@]})) || die "--systems is empty; choose from $chain_names"
  for name in "${chains[@]}"; do
    [[ -f $recipes/chains/$name.sh ]] || die "--systems: no chain is named '$name'; choose from $chain_names"
  done
  [[ $cmd =~ ^(local|slurm|sge)$ ]] || die "--cmd: expected local, slurm or sge, found '$cmd'"
  [[ $nj =~ ^[1-9][0-9]*$ ]] || die "--nj: expected a whole number from 1, found '$nj'"
  for folder in ${conf_dirs[@]+"${conf_dirs[@]}"}; do
    [[ -d $folder ]] || die "--conf: $folder is not a folder"
    for file in "$folder"/*.conf; do
      name=${file##*/}
      [[ ! -e $file || -n $(find -L "$project/conf" -name "$name") ]] ||
        die "--conf: no step reads $file; give it the name of the file in $project/conf that it replaces"
    done
  done
  command -v spkv >/dev/null || die "spkv is not on the path; activate the environment that has it"
}

# expect_arguments NAME...
expect_arguments() {
  ((${#arguments[@]} == $#)) || die "expected $*, found ${#arguments[@]} arguments; see --help"
}

# absolute PATH prints the path from the root, so that no stage takes it for an option.
absolute() {
  local path=$1
  [[ $path == /* ]] || path=$PWD/${path#./}
  printf '%s\n' "${path%/}"
}

# start_experiment EXP sets $exp and keeps other runs out of it until this one ends.
start_experiment() {
  [[ -n $1 ]] || die "EXP is empty; name a folder for the experiment"
  exp=$(absolute "$1")
  mkdir -p "$exp/log" || die "cannot make the experiment folder $exp"
  _run_options=(--cmd "$cmd" --nj "$nj")
  [[ $cmd == local ]] || _run_options+=(--config "$(conf cluster)" --config "$(conf "$cmd")")
  # A recipe that another one calls inherits the open file, and with it the lock.
  [[ /dev/fd/9 -ef $exp/.lock ]] || exec 9>>"$exp/.lock"
  spkv_run "${_run_options[@]}" --claim 9 "$exp"
}

# step NAME STAGE ARGS... runs a stage unless it is up to date.
step() {
  local stage=("$2")
  if $precise; then
    case $2 in
      train-ubm) stage+=(--beam=20 --frames-per-gauss=0) ;;
      adapt-cd-gmm | train-gft | compute-stats | enroll) stage+=(--beam=20) ;;
      # Every component would take dozens of times as long, and 20 hold nearly all of a frame.
      apply-feature-map | apply-gft | score) stage+=(--beam=20 --top-c=20) ;;
      train-ivector | extract-vectors) stage+=(--exact) ;;
    esac
  fi
  spkv_run "${_run_options[@]}" --name "$1" "$exp/log/$1" "${stage[@]}" "${@:3}"
}

# spkv_run ARGS... is `spkv run ARGS...` without the cost of starting Python: one process runs step
# after step, for as long as the directory, the environment and the output stay the same.
spkv_run() {
  local now status=1
  now="$BASH_SUBSHELL $PWD $(export -p)"
  if [[ $now != "${_surroundings-}" || ! /dev/fd/1 -ef /dev/fd/5 || ! /dev/fd/2 -ef /dev/fd/6 ]]; then
    start_runner
    _surroundings=$now
  fi
  pass_signals_to "$_runner"
  printf '%s\0' $# "$@" >&7
  read -r -u 8 && return
  # The runner ends with the step that fails.
  _surroundings=''
  wait "$_runner" 2>/dev/null || status=$?
  ((status != 137)) || die "spkv was killed, perhaps for lack of memory; see the newest log in $exp/log"
  return "$status"
}

start_runner() {
  local pipes
  end_runner
  trap end_runner EXIT
  exec 5>&1 6>&2
  pipes=$(mktemp -d)
  mkfifo "$pipes/requests" "$pipes/replies"
  spkv run --serve 7 8 7<"$pipes/requests" 8>"$pipes/replies" &
  _runner=$!
  exec 7>"$pipes/requests" 8<"$pipes/replies"
  rm -r "$pipes"
}

# Waiting puts the runner's CPU time on the recipe's account, and frees the lock before it ends.
end_runner() {
  exec 7>&- 8<&-
  [[ -z ${_runner-} ]] || wait "$_runner" 2>/dev/null || true
}

# pass_signals_to PID: on an interrupt, wait while that process cancels its jobs, and then end.
pass_signals_to() {
  _child=$1
  trap 'stop_child 129' HUP
  trap 'stop_child 130' INT
  trap 'stop_child 143' TERM
}

stop_child() {
  exec 7>&-
  kill -TERM "$_child" 2>/dev/null || true
  wait "$_child" 2>/dev/null || true
  exit "$1"
}

# conf NAME prints the path of the configuration file that is in force.
conf() {
  local folder found=$project/conf/$1.conf
  for folder in ${conf_dirs[@]+"${conf_dirs[@]}"}; do
    if [[ -f $folder/$1.conf ]]; then found=$(absolute "$folder/$1.conf"); fi
  done
  printf '%s\n' "$found"
}

# plan by-gender|pooled|NAME sets $plan, a folder of lists, and the array `groups`. NAME takes
# its options from plan-NAME.conf.
plan() {
  plan=$exp/plan/$1
  case $1 in
    by-gender) step plan/by-gender plan-data --by-gender "$data" "$plan" ;;
    pooled) step plan/pooled plan-data "$data" "$plan" ;;
    *) step "plan/$1" plan-data --config "$(conf "plan-$1")" "$data" "$plan" ;;
  esac
  local group
  groups=()
  while read -r group; do groups+=("$group"); done <"$plan/groups"
}

# publish NAME SCORES... joins the groups' scores into EXP/scores/NAME.txt.
publish() {
  step "scores/$1" merge-scores "$data/trials" "${@:2}" "$exp/scores/$1.txt"
  if [[ -f $plan/dev-trials ]]; then
    step "dev-scores/$1" merge-scores "$plan/dev-trials" "${@:2}" "$exp/dev-scores/$1.txt"
  fi
}

# publish_groups NAME FOLDER FILE publishes FOLDER/GROUP/FILE of every group.
publish_groups() {
  local folders=("${groups[@]/#/"$2/"}")
  publish "$1" "${folders[@]/%//$3}"
}

# fuse NAME SYSTEM... fuses published systems: with weights from the dev set, or else equal ones.
fuse() {
  local system fusion=equal scores=() dev_scores=()
  for system in "${@:2}"; do
    scores+=("$exp/scores/$system.txt")
    dev_scores+=("$exp/dev-scores/$system.txt")
  done
  if [[ -f $plan/dev-trials ]]; then
    fusion=$exp/fusion/$1.h5
    step "fusion/$1" train-fusion "$plan/dev-trials" "${dev_scores[@]}" "$fusion"
  fi
  step "scores/$1" apply-fusion "$fusion" "${scores[@]}" "$exp/scores/$1.txt"
}

# run_custom DATA runs the chains and the report in $exp, with the common options.
run_custom() {
  local folder options=(--systems "$systems" --cmd "$cmd" --nj "$nj" "--precise=$precise")
  for folder in ${conf_dirs[@]+"${conf_dirs[@]}"}; do options+=("--conf=$folder"); done
  "$BASH" "$recipes/custom/run.sh" "${options[@]}" -- "$1" "$exp" &
  pass_signals_to $!
  wait $! || return
  pass_signals_to "$_runner"
}
