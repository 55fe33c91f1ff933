#!/usr/bin/env bash
# Find who talks when in each recording of a wav.scp. <new-data-dir> gets an rttm, and a speaker for each talker.
#
# Usage: steps/diarize.sh [options] <source-data-dir> <new-data-dir>
#  e.g.: steps/diarize.sh data/calls data/calls_diarized
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

model=  # a folder such as <exp>/model (default: the ready pretrained model)
num_talkers=0  # in every recording; with 0, as a reco2num_spk beside wav.scp says, or else as many as are found
uses_common_options nj cmd config force

parse_options 2 "$@"
run_step source="${args[0]}" out="${args[1]}"
