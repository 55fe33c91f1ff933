#!/usr/bin/env bash
# Run jobs as one Slurm array, each with its own log, and fail if any of them fails or is cancelled.
#
# Usage: utils/run_slurm.sh [options] [JOB=1:N] <log-file> <command>...
#
# JOB is replaced by each job's number in the log's name and in the command, which no shell sees.
# --max-jobs-run N limits how many run at once, and --num-threads N asks for that many cores each. Any other
# option goes to sbatch, in any of its spellings: --mem 2G, --time=1:00:00, -p short or --exclusive. The nodes
# must share the files and this Python. Stopping this script cancels its jobs.
set -euo pipefail
# shellcheck source=utils/runner.sh
. "$(dirname -- "$(readlink -f -- "$0")")/runner.sh"
start_runner slurm "$@"
