#!/usr/bin/env bash
# Store each speaker's MAP statistics under a UBM, and the draws of their bootstrap replicates.
# The UBM may be one from Kaldi's sid/train_diag_ubm.sh, whose feature pipeline is then used.
#
# Usage: steps/adapt_speakers.sh [options] <ubm-dir> <enroll-data> <speakers-dir>
#  e.g.: steps/adapt_speakers.sh exp/timit/ubm data/timit/mfcc_gmm/enroll exp/timit/speakers
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=gmm_baseline,gmm_baseline_full,gmm_bootstrap,gmm_bagging  # GMM systems, from conf/systems.conf
apply_cmn=  # false for a UBM that Kaldi trained with --apply-cmn false
seed=0  # seed of every random choice
uses_common_options nj cmd config set sweep force

parse_options 3 "$@"
module=enroll
run_step kind=gmm ubm="${args[0]}" enroll="${args[1]}" models="${args[2]}"
