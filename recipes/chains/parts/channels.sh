# shellcheck shell=bash disable=SC2154
# What the gft and best chains share. It works in $exp/$gft, which the chain names.

# make_gft_features CONF..., each of which overrides the one before.
make_gft_features() {
  local name part front_end=()
  for name; do front_end+=(--config "$(conf "$name")"); done
  for part in train enroll test; do
    step "$gft/feats-$part" extract-feats "${front_end[@]}" "$plan/$part" "$exp/$gft/$part.h5"
  done
}

# find_channels starts on $group. It sets $lists, $dir and $channels, the group's utt2channel.
find_channels() {
  lists=$plan/$group dir=$exp/$gft/$group channels=$plan/train/utt2channel
  if [[ ! -f $channels ]]; then
    channels=$dir/utt2channel
    step "$gft/$group/channels" cluster-channels --utts "$lists/ubm" \
      --utt2spk "$plan/train/utt2spk" "$exp/$gft/train.h5" "$channels"
  fi
}

# make_channel_gmms SIZE [OPTION] trains root-SIZE.h5, and adapts cd-gmms-SIZE.h5 from it.
make_channel_gmms() {
  step "$gft/$group/root-$1" train-ubm --config "$(conf ubm-gft)" "${@:2}" --utts "$lists/ubm" \
    "$exp/$gft/train.h5" "$dir/root-$1.h5"
  step "$gft/$group/cd-gmms-$1" adapt-cd-gmm --utts "$lists/ubm" "$dir/root-$1.h5" \
    "$exp/$gft/train.h5" "$channels" "$dir/cd-gmms-$1.h5"
}

# make_gft NAME CONF SIZE trains NAME.h5 on the large root, with the channel GMMs of that size.
make_gft() {
  step "$gft/$group/$1/train" train-gft --config "$(conf "$2")" --utts "$lists/ubm" \
    "$dir/root-512.h5" "$dir/cd-gmms-$3.h5" "$exp/$gft/train.h5" "$channels" "$dir/$1.h5"
}

# verify NAME UBM FOLDER enrols from FOLDER/enroll.h5, and scores FOLDER/test.h5.
verify() {
  step "$gft/$group/$1/enroll" enroll --spk2utt "$lists/models" "$2" "$3/enroll.h5" "$dir/$1/models.h5"
  step "$gft/$group/$1/score" score "$2" "$dir/$1/models.h5" "$3/test.h5" "$lists/trials" \
    "$dir/$1/scores.h5"
}

# compensate_and_verify NAME UBM STAGE MODEL
compensate_and_verify() {
  local part
  for part in enroll test; do
    step "$gft/$group/$1/$part-feats" "$3" --utts "$lists/$part" "$4" "$exp/$gft/$part.h5" \
      "$dir/$1/$part.h5"
  done
  verify "$1" "$2" "$dir/$1"
}
