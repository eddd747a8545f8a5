# shellcheck shell=bash
# For the recipes whose channels are simulated. Source it after common.sh.

# simulate_task CLEAN DATA CONF NOTICE sends a whole task through simulated channels.
# Training gets the options of CONF-train.conf too. Enrolment and tests keep their ids and trials.
simulate_task() {
  local clean=$1 simulated=$2 part options
  for part in train enroll test; do
    options=(--config "$(conf "$3")")
    if [[ $part == train ]]; then options+=(--config "$(conf "$3-train")"); fi
    step "prepare/channels-$part" simulate-channel "${options[@]}" "$clean/$part" "$simulated/$part"
  done
  cmp -s "$clean/trials" "$simulated/trials" || cp "$clean/trials" "$simulated/trials"
  [[ -f $simulated/notice && $(<"$simulated/notice") == "$4" ]] || echo "$4" >"$simulated/notice"
}
