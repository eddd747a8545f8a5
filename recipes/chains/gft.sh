# shellcheck shell=bash disable=SC2154
# Table 1 of the GFT paper: GMM-UBM, feature mapping, GFT-32 and GFT-512, one system a gender.

plan by-gender
work=$exp/gft

for part in train enroll test; do
  step "gft/feats-$part" extract-feats --config "$(conf mfcc-gft)" "$plan/$part" "$work/$part.h5"
done

# verify NAME UBM ENROLL_FEATS TEST_FEATS
verify() {
  step "gft/$group/$1/enroll" enroll --spk2utt "$lists/models" "$2" "$3" "$dir/$1/models.h5"
  step "gft/$group/$1/score" score "$2" "$dir/$1/models.h5" "$4" "$lists/trials" "$dir/$1/scores.h5"
}

# compensate_and_verify NAME UBM STAGE MODEL
compensate_and_verify() {
  for part in enroll test; do
    step "gft/$group/$1/$part-feats" "$3" --utts "$lists/$part" "$4" "$work/$part.h5" "$dir/$1/$part.h5"
  done
  verify "$1" "$2" "$dir/$1/enroll.h5" "$dir/$1/test.h5"
}

for group in "${groups[@]}"; do
  lists=$plan/$group dir=$work/$group
  training=(--utts "$lists/ubm")

  channels=$plan/train/utt2channel
  if [[ ! -f $channels ]]; then
    channels=$dir/utt2channel
    step "gft/$group/channels" cluster-channels "${training[@]}" --utt2spk "$plan/train/utt2spk" \
      "$work/train.h5" "$channels"
  fi

  # The root GMM, a small root for GFT-32's channel GMMs, and the channel GMMs of each.
  step "gft/$group/root-512" train-ubm --config "$(conf ubm-gft)" "${training[@]}" \
    "$work/train.h5" "$dir/root-512.h5"
  step "gft/$group/root-32" train-ubm --config "$(conf ubm-gft)" --num-gauss 32 "${training[@]}" \
    "$work/train.h5" "$dir/root-32.h5"
  for size in 32 512; do
    step "gft/$group/cd-gmms-$size" adapt-cd-gmm "${training[@]}" "$dir/root-$size.h5" \
      "$work/train.h5" "$channels" "$dir/cd-gmms-$size.h5"
  done

  verify gmm-ubm "$dir/root-512.h5" "$work/enroll.h5" "$work/test.h5"
  compensate_and_verify feature-map "$dir/root-512.h5" apply-feature-map "$dir/cd-gmms-512.h5"
  for size in 32 512; do
    step "gft/$group/gft-$size/train" train-gft --config "$(conf gft)" "${training[@]}" \
      "$dir/root-512.h5" "$dir/cd-gmms-$size.h5" "$work/train.h5" "$channels" "$dir/gft-$size.h5"
    compensate_and_verify "gft-$size" "$dir/gft-$size.h5" apply-gft "$dir/gft-$size.h5"
  done
done

for name in gmm-ubm feature-map gft-32 gft-512; do
  folders=("${groups[@]/#/"$work/"}")
  publish "$name" "${folders[@]/%//$name/scores.h5}"
done
