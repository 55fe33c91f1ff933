#!/usr/bin/env bash
# Score trials on every replicate of GMM systems, into <scoring-dir>/<system>.
#
# Usage: steps/score_gmm.sh [options] <speakers-dir> <test-data> <trials> <scoring-dir>
#  e.g.: steps/score_gmm.sh exp/timit/speakers data/timit/mfcc_gmm/test data/timit/trials exp/timit/scoring
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=gmm_baseline,gmm_baseline_full,gmm_bootstrap,gmm_bagging  # GMM systems, from conf/systems.conf
uses_common_options nj cmd config set sweep force

parse_options 4 "$@"
module=score
run_step kind=gmm models="${args[0]}" test="${args[1]}" trials="${args[2]}" out="${args[3]}"
