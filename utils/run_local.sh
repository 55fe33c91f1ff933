#!/usr/bin/env bash
# Run jobs on this machine, each with its own log, and fail if any of them does.
#
# Usage: utils/run_local.sh [options] [JOB=1:N] <log-file> <command>...
#
# JOB is replaced by each job's number in the log's name and in the command, which no shell sees.
# --max-jobs-run N limits how many run at once; the default is the number of cores. Options meant for a
# queue, such as --mem 4G, --exclusive or -q all.q, are ignored.
set -euo pipefail
# shellcheck source=utils/runner.sh
. "$(dirname -- "$(readlink -f -- "$0")")/runner.sh"
start_runner local "$@"
