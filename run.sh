#!/usr/bin/env bash
# The bagvox recipe: speaker identification and verification, from a corpus to a report.
#
# Usage: ./run.sh [options]
#  e.g.: ./run.sh --corpus timit --corpus-dir /corpora/TIMIT
#        ./run.sh --vq.codewords=64 --sweep ubm.num-gauss=64,256,1024
#
# Stages:  0 lists      1 features   2 VQ           3 bagging VQ   4 UBM
#          5 speakers   6 scores     7 evaluation   8 report
#
# Work that is up to date is kept, and a run remembers its options. Alone, ./run.sh runs the synthetic
# demo. With --stage but no corpus, it continues the latest run. For options and stages of your own,
# edit a copy of this script.
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/utils/step.sh"
# shellcheck source=utils/stages.sh
. "$recipe/utils/stages.sh"

corpus=demo  # demo, folders, csv, kaldi, librispeech, voxceleb, timit, sre, or NAME for local/prepare_NAME.py
corpus_dir=  # where the corpus is; for --corpus csv, the manifest or its folder
key=  # the answer key, for --corpus sre
trials=  # your own trial list, for --corpus folders, csv, voxceleb or kaldi
background_dir=  # other speakers to train on: a folder of audio, or a Kaldi data directory
stage=0  # first stage to run; the earlier ones must be up to date
stop_stage=8  # last stage to run
data=  # directory for lists and features (default: data/<corpus>)
exp=  # directory for models, scores and results (default: exp/<corpus>)
systems=auto  # auto (all that the corpus allows), all, main, or names from conf/ separated by commas
scores=  # an outside system to compare with, as NAME=FILE. It may be repeated
seed=0  # seed of every random choice

parse_options 0 "$@"
open_run

# A stage before --stage is skipped, with any commands that you add to it.
# `check` then stops the run if the work of its step is missing or out of date.

prepare=(steps/prepare_data.sh --corpus-dir "$corpus_dir" --key "$key" --background-dir "$background_dir"
  --trials "$trials" --seed "$seed" "$corpus" "$data")
if begin_stage 0 lists; then
  run "${prepare[@]}"
else
  check "${prepare[@]}"
fi

extract=(steps/make_features.sh --systems "$systems" --seed "$seed" "$data")
if begin_stage 1 features; then
  run "${extract[@]}"
else
  check "${extract[@]}"
fi

train_vq=(steps/enroll.sh --of-stage 2 --systems "$systems" --seed "$seed" "$data" "$exp")
if begin_stage 2 VQ; then
  run "${train_vq[@]}"
else
  check "${train_vq[@]}"
fi

bag_vq=(steps/enroll.sh --of-stage 3 --systems "$systems" --seed "$seed" "$data" "$exp")
if begin_stage 3 "bagging VQ"; then
  run "${bag_vq[@]}"
else
  check "${bag_vq[@]}"
fi

train_ubms=(steps/train_ubms.sh --systems "$systems" --seed "$seed" "$data" "$exp")
if begin_stage 4 UBM; then
  run "${train_ubms[@]}"
else
  check "${train_ubms[@]}"
fi

enroll=(steps/enroll.sh --of-stage 5 --systems "$systems" --seed "$seed" "$data" "$exp")
if begin_stage 5 speakers; then
  run "${enroll[@]}"
else
  check "${enroll[@]}"
fi

score=(steps/score.sh --systems "$systems" "$data" "$exp" "$data/trials" "$exp/scoring")
combine=(steps/combine_scores.sh --systems "$systems" "$exp/scoring" "$data/trials" "$exp")
if begin_stage 6 scores; then
  run "${score[@]}"
  run "${combine[@]}"
else
  check "${score[@]}"
  check "${combine[@]}"
fi

export_model=(steps/export_model.sh --systems "$systems" --seed "$seed" "$data" "$exp")
evaluate=(steps/evaluate.sh --systems "$systems" --scores "$scores" --seed "$seed" "$data" "$exp")
if begin_stage 7 evaluation; then
  run "${export_model[@]}"
  run "${evaluate[@]}"
else
  check "${export_model[@]}"
  check "${evaluate[@]}"
fi

if begin_stage 8 report; then
  run steps/make_report.sh "$exp"
  end_stage
  printf '\n%s\n\nReport: %s\n' "$(<"$exp/report.txt")" "${exp#"$PWD/"}/report.html"
fi

end_stage
