#!/usr/bin/env bash
# Copy a data directory, adding static cepstra (feats.scp) and voice activity (vad.scp).
#
# Usage: steps/make_mfcc.sh [options] <source-data-dir> <new-data-dir>
#  e.g.: steps/make_mfcc.sh --frontend mfcc_vq data/timit/enroll data/timit/mfcc_vq/enroll
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

frontend=mfcc_gmm  # front end, from conf/
max_rate=0  # process at no more than this sample rate; 0 sets no limit
uses_common_options nj cmd config set pretrained force

parse_options 2 "$@"
run_step source="${args[0]}" out="${args[1]}"
