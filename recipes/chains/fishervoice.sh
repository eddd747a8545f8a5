# shellcheck shell=bash disable=SC2154
# Table I and Figures 2 and 3 of the Fishervoice paper.

plan fishervoice
work=$exp/fishervoice

for part in train enroll test; do
  step "fishervoice/feats-$part" extract-feats --config "$(conf mfcc-fishervoice)" "$plan/$part" \
    "$work/$part.h5"
done

# enroll_models SYSTEM stats|factors enrols the trials' models and the T-norm cohort.
enroll_models() {
  step "$steps/$1/enroll" enroll --spk2utt "$lists/models" "$dir/$1.h5" "$dir/enroll-$2.h5" \
    "$dir/$1/models.h5"
  step "$steps/$1/t-cohort" enroll --utts "$lists/t-cohort" "$dir/$1.h5" "$dir/train-$2.h5" \
    "$dir/$1/t-cohort.h5"
}

# score_trials NAME SYSTEM TESTS [t|z-then-t [Z_COHORT]]
score_trials() {
  local options=(--norm "${4:-none}")
  if (($# > 3)); then options+=(--t-cohort "$dir/$2/t-cohort.h5"); fi
  if (($# > 4)); then options+=(--z-cohort "$5" --z-utts "$lists/z-cohort"); fi
  step "$steps/scores/$1" score "${options[@]}" "$dir/$2.h5" "$dir/$2/models.h5" "$3" \
    "$lists/trials" "$dir/scores/$1.h5"
}

for group in "${groups[@]}"; do
  lists=$plan/$group dir=$work/$group steps=fishervoice/$group

  step "$steps/ubm" train-ubm --config "$(conf ubm-fishervoice)" --utts "$lists/ubm" \
    "$work/train.h5" "$dir/ubm.h5"
  for part in train enroll test; do
    step "$steps/stats-$part" compute-stats --utts "$lists/$part" "$dir/ubm.h5" "$work/$part.h5" \
      "$dir/$part-stats.h5"
  done

  # JFA scores frames with the channel subtracted (Eq. 3).
  step "$steps/jfa/train" train-jfa --config "$(conf jfa)" --voice-utts "$lists/voice" \
    --channel-utts "$lists/channel" --t-cohort "$lists/t-cohort" "$dir/ubm.h5" \
    "$dir/train-stats.h5" "$plan/train/utt2spk" "$dir/jfa.h5"
  step "$steps/jfa-frames/train" train-jfa --config "$(conf jfa-frames)" --init "$dir/jfa.h5" \
    --utts "$lists/voice" "$dir/ubm.h5" "$dir/train-stats.h5" "$plan/train/utt2spk" \
    "$dir/jfa-frames.h5"
  enroll_models jfa-frames stats
  score_trials jfa jfa-frames "$work/test.h5" z-then-t "$work/train.h5"

  # The other systems see a recording as its own supervector (Eq. 2), which its factors stand for.
  for part in train enroll test; do
    step "$steps/factors-$part" extract-vectors "$dir/jfa.h5" "$dir/$part-stats.h5" \
      "$dir/$part-factors.h5"
  done

  for kernel in linear cosine; do
    name=jfa-svm-$kernel
    step "$steps/$name/train" train-svm --config "$(conf svm)" --kernel "$kernel" \
      --utts "$lists/svm" "$dir/jfa.h5" "$dir/train-factors.h5" "$dir/$name.h5"
    enroll_models "$name" factors
    score_trials "$name" "$name" "$dir/test-factors.h5" t
  done

  for supervector in standard weighted kernel; do
    name=fishervoice-$supervector
    step "$steps/$name/train" train-fishervoice --config "$(conf fishervoice)" --jfa "$dir/jfa.h5" \
      --supervector "$supervector" --utts "$lists/fishervoice" "$dir/train-factors.h5" \
      "$plan/train/utt2spk" "$dir/$name.h5"
    enroll_models "$name" factors
    score_trials "$name-raw" "$name" "$dir/test-factors.h5"
    score_trials "$name-t" "$name" "$dir/test-factors.h5" t
    score_trials "$name-zt" "$name" "$dir/test-factors.h5" z-then-t "$dir/train-factors.h5"
  done
done

# Table I and Figure 2.
for name in fishervoice-{standard,weighted,kernel}-{raw,t,zt} jfa jfa-svm-{linear,cosine}; do
  publish_groups "$name" "$work" "scores/$name.h5"
done
publish_groups fishervoice "$work" scores/fishervoice-weighted-zt.h5

# Figure 3.
fuse jfa+svm jfa jfa-svm-cosine
fuse jfa+fishervoice jfa fishervoice
fuse fishervoice+svm fishervoice jfa-svm-cosine
fuse jfa+fishervoice+svm jfa fishervoice jfa-svm-cosine
