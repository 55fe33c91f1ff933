#!/usr/bin/env bash
# Remake the ready model's calibration and its checks for unusual recordings. It runs the recipe with CAM++
# on the corpus of local/prepare_ready.py, and keeps the exported model without its network.
#
# Usage: local/make_ready_model.sh [options] <librispeech-dir> <out-dir>
#  e.g.: local/make_ready_model.sh data/LibriSpeech src/bagvox/recogniser/ready_models/campplus
#
# LibriSpeech (https://www.openslr.org/12) is by Panayotov, Chen, Povey and Khudanpur, under CC BY 4.0. This takes its
# parts dev-clean and train-clean-100.
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

exp=  # directory for the run (default: exp/ready)
uses_common_options nj cmd config set force

parse_options 2 "$@"
exp=${exp:-$recipe/exp/ready}
BAGVOX_INNER_RUN=true "$recipe/run.sh" --corpus ready --corpus-dir "${args[0]}" --data "$exp/data" --exp "$exp" \
  --pretrained campplus --systems neural --nj "$nj" --cmd "$cmd" --config "$config" --set "$set" --force "$force"
exec_step "model=$exp/model" "out=${args[1]}"
