# shellcheck shell=bash disable=SC2154
# I-vectors and PLDA, one system for both genders.

# shellcheck source=parts/ivectors.sh
source "$recipes/chains/parts/ivectors.sh"

plan pooled
lists=$plan/all dir=$exp/ivector

make_ivectors ivector
make_plda ivector plda
step ivector/score score "$dir/plda.h5" "$dir/models.h5" "$dir/test-vectors.h5" "$lists/trials" \
  "$dir/scores.h5"
publish ivector-plda "$dir/scores.h5"
