#!/usr/bin/env bash
# Score trials on every codebook of VQ systems, into <scoring-dir>/<system>.
#
# Usage: steps/score_vq.sh [options] <models-dir> <test-data> <trials> <scoring-dir>
#  e.g.: steps/score_vq.sh exp/timit data/timit/mfcc_vq/test data/timit/trials exp/timit/scoring
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=vq,vq_bagging  # VQ systems, from conf/systems.conf
uses_common_options nj cmd config set sweep force

parse_options 4 "$@"
module=score
run_step kind=vq exp="${args[0]}" test="${args[1]}" trials="${args[2]}" out="${args[3]}"
