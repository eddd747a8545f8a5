# shellcheck shell=bash disable=SC2154
# What the ivector and best chains share.

# make_ivectors NAME UBM EXTRACTOR FRONT_END... goes from audio to {train,enroll,test}-vectors.h5 in
# $exp/NAME. The arguments after NAME are configurations; each front end overrides the one before.
make_ivectors() {
  local dir=$exp/$1 name part front_end=()
  for name in "${@:4}"; do front_end+=(--config "$(conf "$name")"); done
  for part in train enroll test; do
    step "$1/feats-$part" extract-feats "${front_end[@]}" "$plan/$part" "$dir/$part-feats.h5"
  done

  step "$1/ubm" train-ubm --config "$(conf "$2")" --utts "$lists/ubm" "$dir/train-feats.h5" \
    "$dir/ubm.h5"
  for part in train enroll test; do
    step "$1/stats-$part" compute-stats "$dir/ubm.h5" "$dir/$part-feats.h5" "$dir/$part-stats.h5"
  done

  step "$1/extractor" train-ivector --config "$(conf "$3")" --utts "$lists/voice" \
    "$dir/ubm.h5" "$dir/train-stats.h5" "$dir/extractor.h5"
  for part in train enroll test; do
    step "$1/vectors-$part" extract-vectors "$dir/extractor.h5" "$dir/$part-stats.h5" \
      "$dir/$part-vectors.h5"
  done
}

# verify_by_plda NAME VECTORS OPTION... goes from those in $exp/VECTORS to $exp/NAME/scores.h5.
verify_by_plda() {
  local dir=$exp/$1 vectors=$exp/$2
  step "$1/plda" train-plda --config "$(conf plda)" "${@:3}" "$vectors/train-vectors.h5" \
    "$plan/train/utt2spk" "$dir/plda.h5"
  step "$1/enroll" enroll --spk2utt "$lists/models" "$dir/plda.h5" "$vectors/enroll-vectors.h5" \
    "$dir/models.h5"
  step "$1/score" score "$dir/plda.h5" "$dir/models.h5" "$vectors/test-vectors.h5" "$lists/trials" \
    "$dir/scores.h5"
}
