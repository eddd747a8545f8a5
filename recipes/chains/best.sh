# shellcheck shell=bash disable=SC2154
# The most accurate system: i-vectors from seven front ends, which err on different trials.
# Then the two papers' methods with tuned settings, which are no part of it.

# shellcheck source=parts/ivectors.sh
source "$recipes/chains/parts/ivectors.sh"
# shellcheck source=parts/channels.sh
source "$recipes/chains/parts/channels.sh"

# score_normalised NAME SYSTEM TRAIN TEST scores $exp/NAME/models.h5 with adaptive S-norm.
score_normalised() {
  local dir=$exp/$1
  step "$1/t-cohort" enroll --utts "$lists/t-cohort" "$2" "$3" "$dir/t-cohort.h5"
  step "$1/normalised" score --config "$(conf score-best)" --t-cohort "$dir/t-cohort.h5" \
    --z-cohort "$3" --z-utts "$lists/z-cohort" "$2" "$dir/models.h5" "$4" "$lists/trials" \
    "$dir/normalised.h5"
}

# make_member NAME VECTORS publishes best-NAME. Each gender has its own PLDA, in which the other
# gender's speakers count for less.
make_member() {
  for group in "${groups[@]}"; do
    lists=$plan/$group
    verify_by_plda "best/$1/$group" "$2" --utts "$exp/plan/pooled/all/voice" --focus "$lists/voice"
  done
  publish_groups "best-$1" "$exp/best/$1" scores.h5
  members+=("best-$1")
}

front_ends=(lfcc-fine mfcc-pitch mfcc-high mfcc-contour mfcc-movement mfcc-prosody)
plan pooled
lists=$plan/all
make_ivectors ivector ubm-ivector ivector mfcc-ivector
for front_end in "${front_ends[@]}"; do
  make_ivectors "best/${front_end#*-}" ubm-best ivector-best mfcc-best "$front_end"
done

plan by-gender
members=()
make_member cepstra ivector
for name in "${front_ends[@]#*-}"; do make_member "$name" "best/$name"; done
fuse best "${members[@]}"

# Fishervoice on the first member's i-vectors, and JFA on the same statistics to compare it with.
for group in "${groups[@]}"; do
  lists=$plan/$group name=best/$group/fishervoice
  step "$name/train" train-fishervoice --config "$(conf fishervoice-tuned)" \
    --utts "$lists/fishervoice" "$exp/ivector/train-vectors.h5" "$plan/train/utt2spk" "$exp/$name.h5"
  step "$name/enroll" enroll --spk2utt "$lists/models" "$exp/$name.h5" \
    "$exp/ivector/enroll-vectors.h5" "$exp/$name/models.h5"
  score_normalised "$name" "$exp/$name.h5" "$exp"/ivector/{train,test}-vectors.h5

  name=best/$group/jfa
  step "$name/train" train-jfa --config "$(conf jfa)" --voice-utts "$lists/voice" \
    --channel-utts "$lists/channel" --t-cohort "$lists/t-cohort" \
    "$exp"/ivector/{ubm,train-stats}.h5 "$plan/train/utt2spk" "$exp/$name.h5"
  step "$name/enroll" enroll --spk2utt "$lists/models" "$exp/$name.h5" \
    "$exp/ivector/enroll-stats.h5" "$exp/$name/models.h5"
  score_normalised "$name" "$exp/$name.h5" "$exp"/ivector/{train,test}-stats.h5
done
publish_groups fishervoice-tuned "$exp/best" fishervoice/normalised.h5
publish_groups jfa-same-stats "$exp/best" jfa/normalised.h5

# GFT with centred biases and a richer front end, and GMM-UBM on the same features.
gft="gft-tuned"
make_gft_features mfcc-gft mfcc-gft-tuned
for group in "${groups[@]}"; do
  find_channels
  make_channel_gmms 512
  verify gmm-ubm "$dir/root-512.h5" "$exp/$gft"
  make_gft gft gft-tuned 512
  compensate_and_verify gft "$dir/gft.h5" apply-gft "$dir/gft.h5"
done
publish_groups gft-tuned "$exp/$gft" gft/scores.h5
publish_groups gmm-ubm-same-feats "$exp/$gft" gmm-ubm/scores.h5
