# shellcheck shell=bash disable=SC2034,SC2154  # variables are shared with the scripts that source this
# How run.sh opens a run and goes through its functions stage_0 to stage_8, and how scripts add to a run.

# Set after stage 0: the systems, and what they need, as words of the form frontend:...:system,system.
chosen='' frontends='' single_vq='' bagged_vq='' all_vq='' ubms='' gmms='' supervectors='' normalised='' exported=''

# Run an action of bagvox.recipe, and set the variables that it prints.
ask_python() {
  local pair answered=false
  while IFS= read -r -d '' pair; do
    printf -v "${pair%%=*}" %s "${pair#*=}"
  done < <("$BAGVOX_PYTHON" -P -m bagvox.recipe "$@" "recipe=$recipe")
  $answered || exit 2
}

# Run a command. It is waited for in the background, so that a signal can be passed on to it at once.
supervise() {
  trap 'stop 130' INT
  trap 'stop 143' TERM HUP
  "$@" &
  wait $!
}

stop() {
  local children
  children=$(jobs -p)
  # shellcheck disable=SC2086  # one word for each child
  kill $children 2>/dev/null || true
  wait
  echo "Stopped. Run the same command again to go on from here." >&2
  exit "$1"
}

# Settle the options with those that the run remembers, and lock its directories until all its processes end.
open_run() {
  find_python
  collect_options
  ask_python resolve "${settings[@]}"
  mkdir -p "$exp/.bagvox" "$data/.bagvox"
  exec 8>>"$exp/.bagvox/exp.lock" 9>>"$data/.bagvox/data.lock"
  ask_python lock "8=$exp" "9=$data"
}

# Run steps/NAME.sh with the run's common options.
step() {
  local name=$1 status=0
  shift
  BAGVOX_CHECK_ONLY=$checking supervise "$recipe/steps/$name.sh" \
    --nj "$nj" --cmd "$cmd" --config "$config" --force "$force" "$@" || status=$?
  if ((status == 3)); then
    die "stage $current ($title) is missing or out of date, so stage $stage cannot start; run with --stage $current"
  elif ((status == 130 || status == 143)); then
    stop "$status"
  elif ((status)); then
    echo "Stage $current ($title) failed. Once that is mended, the same command goes on from here." >&2
    exit "$status"
  fi
}

run_stages() {
  local current title checking started
  for ((current = 0; current <= stop_stage; current++)); do
    title=$(sed -n "s/^stage_$current() { # //p" "$script")
    if ((current < stage)); then
      checking=true
      "stage_$current"
    else
      if ((current == stage)); then ask_python remember "${settings[@]}"; fi
      checking=false started=$SECONDS
      echo "$(date +%T) Stage $current: $title" >&2
      "stage_$current"
      echo "  done in $((SECONDS - started)) s" >&2
    fi
    if ((current == 0)); then
      : >>"$exp/.bagvox/bound" # the corpus is accepted, so this run now refuses any other
      ((stop_stage == 0)) || ask_python compile
      ask_python choose "data=$data" "config=$config" "systems=$systems"
    fi
  done
}

# For scripts that add to a report: take the options of the run in $exp, or of the latest, which must be finished.
open_finished_run() {
  find_python
  ask_python recall "exp=$exp" "typed=$typed"
  update_report
}

update_report() {
  supervise "$recipe/run.sh" --exp "$exp" --stage 8 --stop-stage 8 >/dev/null 2>"$exp/.bagvox/messages" ||
    { cat "$exp/.bagvox/messages" >&2 && exit 2; }
}

# For the benchmarks: run the recipe on the corpus given, up to a stage, and then the script's own step on that run.
benchmark_after_stage() {
  exp=${exp:-$recipe/exp/benchmark}
  export BAGVOX_INNER_RUN=true
  supervise "$recipe/run.sh" --corpus kaldi --corpus-dir "${args[0]}" --data "$exp/data" --exp "$exp" \
    --nj "$nj" --cmd "$cmd" --config "$config" --force "$force" --stop-stage "$1"
  exec_step "data=$exp/data" "exp=$exp" "only=$only"
}
