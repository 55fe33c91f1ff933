#!/usr/bin/env bash
# Do what make_mfcc.sh does for all three sets of a prepared corpus and for several front ends, reading the
# audio once and at the bandwidth that all sets have. It writes <data-dir>/<frontend>/<set>. Where one of --systems trains
# on an augmentation of the background, that is made first, as augment_data.sh makes it, and is one more set.
#
# Usage: steps/make_features.sh [options] <data-dir>
#  e.g.: steps/make_features.sh data/timit
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

frontends=mfcc_vq,mfcc_gmm  # front ends, from conf/
systems=  # make what these systems need, in place of --frontends
seed=0  # seed of every random choice
uses_common_options nj cmd config set sweep pretrained force

parse_options 1 "$@"
run_step data="${args[0]}"
