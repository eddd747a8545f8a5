# shellcheck shell=bash disable=SC2154
# I-vectors and PLDA, one system for both genders.

# shellcheck source=parts/ivectors.sh
source "$recipes/chains/parts/ivectors.sh"

plan pooled
lists=$plan/all

make_ivectors ivector ubm-ivector ivector mfcc-ivector
verify_by_plda ivector ivector --utts "$lists/voice"
publish ivector-plda "$exp/ivector/scores.h5"
