# shellcheck shell=bash disable=SC2154
# I-vectors and PLDA, one system for both genders.

plan pooled
lists=$plan/all dir=$exp/ivector

for part in train enroll test; do
  step "ivector/feats-$part" extract-feats --config "$(conf mfcc-ivector)" "$plan/$part" \
    "$dir/$part-feats.h5"
done

step ivector/ubm train-ubm --config "$(conf ubm-ivector)" --utts "$lists/ubm" \
  "$dir/train-feats.h5" "$dir/ubm.h5"
for part in train enroll test; do
  step "ivector/stats-$part" compute-stats "$dir/ubm.h5" "$dir/$part-feats.h5" "$dir/$part-stats.h5"
done

step ivector/extractor train-ivector --config "$(conf ivector)" --utts "$lists/voice" \
  "$dir/ubm.h5" "$dir/train-stats.h5" "$dir/extractor.h5"
for part in train enroll test; do
  step "ivector/vectors-$part" extract-vectors "$dir/extractor.h5" "$dir/$part-stats.h5" \
    "$dir/$part-vectors.h5"
done

step ivector/plda train-plda --config "$(conf plda)" --utts "$lists/voice" \
  "$dir/train-vectors.h5" "$plan/train/utt2spk" "$dir/plda.h5"
step ivector/enroll enroll --spk2utt "$lists/models" "$dir/plda.h5" "$dir/enroll-vectors.h5" \
  "$dir/models.h5"
step ivector/score score "$dir/plda.h5" "$dir/models.h5" "$dir/test-vectors.h5" "$lists/trials" \
  "$dir/scores.h5"
publish ivector-plda "$dir/scores.h5"
