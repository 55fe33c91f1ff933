#!/usr/bin/env bash
# The VQ paper's Tables 2, 3, 5 and 6, on few training sentences. They are added to a finished run's report.
#
# Usage: local/run_sentences.sh [options]
# shellcheck disable=SC2034,SC2154  # options are read by name, and the run's are set by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"
# shellcheck source=utils/stages.sh
. "$recipe/utils/stages.sh"

exp=  # directory of the run (default: the latest run)
uses_common_options config set force

parse_options 0 "$@"
open_finished_run
supervise exec_step "data=$data" "exp=$exp"
supervise "$recipe/steps/make_report.sh" "$exp"
echo "Report: ${exp#"$PWD/"}/report.html"
