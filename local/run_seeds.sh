#!/usr/bin/env bash
# Repeat the bagging comparisons over several seeds, on a finished run's lists, and add them to its report.
#
# Usage: local/run_seeds.sh [options]
# shellcheck disable=SC2034,SC2154  # options are read by name, and the run's are set by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"
# shellcheck source=utils/stages.sh
. "$recipe/utils/stages.sh"

exp=  # directory of the run (default: the latest run)
seeds=5  # how many seeds, counting up from the run's own
compared=vq,vq_bagging,gmm_baseline,gmm_baseline_full,gmm_bootstrap,gmm_bagging  # systems, with their baselines
uses_common_options nj cmd config pretrained force

parse_options 0 "$@"
[[ $seeds =~ ^[1-9][0-9]*$ ]] || die "--seeds must be a positive whole number"
[[ -z $set ]] || die "this repeats a run with that run's settings; to change one, give it to run.sh first"
open_finished_run
out=$exp/experiments/seeds
for ((repeat_seed = seed; repeat_seed < seed + seeds; repeat_seed++)); do
  echo "Seed $repeat_seed" >&2
  BAGVOX_INNER_RUN=true supervise "$recipe/run.sh" --corpus kaldi --corpus-dir "$data" --key '' --background-dir '' \
    --trials '' --sweep '' --scores '' --set '' --set "$set" \
    --data "$out/data" --exp "$out/$repeat_seed" --seed "$repeat_seed" --systems "$compared" --stage 0 \
    --stop-stage 6 --nj "$nj" --cmd "$cmd" --config "$config" --pretrained "$pretrained" --force "$force"
done
supervise exec_step "data=$data" "exp=$exp" "systems=$compared" "seeds=$seeds" "typed=systems $typed"
supervise "$recipe/steps/make_report.sh" "$exp"
echo "Report: ${exp#"$PWD/"}/report.html"
