# shellcheck shell=bash disable=SC2154
# What the ivector and best chains share. Each function works in $exp/NAME, on the lists in $lists.

# make_ivectors NAME [CONF] goes from audio to {train,enroll,test}-vectors.h5. CONF changes the
# front end.
make_ivectors() {
  local dir=$exp/$1 part front_end=(--config "$(conf mfcc-ivector)")
  if (($# > 1)); then front_end+=(--config "$(conf "$2")"); fi
  for part in train enroll test; do
    step "$1/feats-$part" extract-feats "${front_end[@]}" "$plan/$part" "$dir/$part-feats.h5"
  done

  step "$1/ubm" train-ubm --config "$(conf ubm-ivector)" --utts "$lists/ubm" \
    "$dir/train-feats.h5" "$dir/ubm.h5"
  for part in train enroll test; do
    step "$1/stats-$part" compute-stats "$dir/ubm.h5" "$dir/$part-feats.h5" "$dir/$part-stats.h5"
  done

  step "$1/extractor" train-ivector --config "$(conf ivector)" --utts "$lists/voice" \
    "$dir/ubm.h5" "$dir/train-stats.h5" "$dir/extractor.h5"
  for part in train enroll test; do
    step "$1/vectors-$part" extract-vectors "$dir/extractor.h5" "$dir/$part-stats.h5" \
      "$dir/$part-vectors.h5"
  done
}

# verify_by_plda NAME CONF goes from those vectors to scores.h5.
verify_by_plda() {
  local dir=$exp/$1
  step "$1/plda" train-plda --config "$(conf "$2")" --utts "$lists/voice" \
    "$dir/train-vectors.h5" "$plan/train/utt2spk" "$dir/plda.h5"
  step "$1/enroll" enroll --spk2utt "$lists/models" "$dir/plda.h5" "$dir/enroll-vectors.h5" \
    "$dir/models.h5"
  step "$1/score" score "$dir/plda.h5" "$dir/models.h5" "$dir/test-vectors.h5" "$lists/trials" \
    "$dir/scores.h5"
}
