# shellcheck shell=bash disable=SC2154
# Table 1 of the GFT paper: GMM-UBM, feature mapping, GFT-32 and GFT-512, one system a gender.

# shellcheck source=parts/channels.sh
source "$recipes/chains/parts/channels.sh"

plan by-gender
gft="gft"
make_gft_features mfcc-gft

for group in "${groups[@]}"; do
  find_channels
  make_channel_gmms 512
  make_channel_gmms 32 --num-gauss 32

  verify gmm-ubm "$dir/root-512.h5" "$exp/gft"
  compensate_and_verify feature-map "$dir/root-512.h5" apply-feature-map "$dir/cd-gmms-512.h5"
  for size in 32 512; do
    make_gft "gft-$size" gft "$size"
    compensate_and_verify "gft-$size" "$dir/gft-$size.h5" apply-gft "$dir/gft-$size.h5"
  done
done

for name in gmm-ubm feature-map gft-32 gft-512; do
  publish_groups "$name" "$exp/gft" "$name/scores.h5"
done
