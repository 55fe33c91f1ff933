#!/usr/bin/env bash
# The VQ paper's Table 1: bias and variance of VQ and CART, plain and bagged, on simulated waveforms.
# It needs no corpus. From the default --exp, the table also enters every later report of this recipe.
#
# Usage: local/run_waveform.sh [options]
# shellcheck disable=SC2034,SC2154  # options are read by name, and the run's are set by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"
# shellcheck source=utils/stages.sh
. "$recipe/utils/stages.sh"

exp=  # directory for the result, which may be a finished run's (default: exp/waveform)
seed=0  # seed of every random choice
uses_common_options nj cmd config set force

parse_options 0 "$@"
exp=${exp:-$recipe/exp/waveform}
supervise exec_step "exp=$exp" "seed=$seed"
supervise "$recipe/steps/make_report.sh" "$exp"
echo "Report: ${exp#"$PWD/"}/report.html"
