#!/usr/bin/env bash
# Write <exp-dir>/report.html and report.txt from the results.
#
# Usage: steps/make_report.sh [options] <exp-dir>
#  e.g.: steps/make_report.sh exp/timit
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

uses_common_options force

parse_options 1 "$@"
run_step exp="${args[0]}"
