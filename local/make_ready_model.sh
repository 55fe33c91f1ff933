#!/usr/bin/env bash
# Remake the ready model's calibration and its checks for unusual recordings. It runs the recipe with CAM++ on the
# corpus of local/prepare_ready.py. Then local/finish_ready_model.py learns its thresholds on far more people.
#
# Usage: local/make_ready_model.sh [options] <librispeech-dir> <voices-dir> <out-dir>
#  e.g.: local/make_ready_model.sh data/LibriSpeech data/voices src/bagvox/recogniser/ready_models/campplus
#
# LibriSpeech (https://www.openslr.org/12) is by Panayotov, Chen, Povey and Khudanpur, under CC BY 4.0. This takes its
# parts dev-clean and train-clean-100. The *.tsv in <voices-dir> are manifests, as local/many_voices.py describes them.
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

exp=  # directory for the run (default: exp/ready)
uses_common_options nj cmd config set force

parse_options 3 "$@"
exp=${exp:-$recipe/exp/ready}
BAGVOX_INNER_RUN=true "$recipe/run.sh" --corpus ready --corpus-dir "${args[0]}" --data "$exp/data" --exp "$exp" \
  --pretrained campplus --systems neural --nj "$nj" --cmd "$cmd" --config "$config" --set "$set" --force "$force"
find_python
"$BAGVOX_PYTHON" "$recipe/local/finish_ready_model.py" "$exp/model" "${args[2]}" "${args[1]}"/*.tsv
