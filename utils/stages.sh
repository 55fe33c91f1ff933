# shellcheck shell=bash disable=SC2034,SC2154  # variables are shared with run.sh
# How run.sh opens a run and goes through its functions stage_0 to stage_8.

# Set by open_run: what the chosen systems need, as words of the form frontend:...:system,system.
frontends='' single_vq='' bagged_vq='' all_vq='' gmms=''

ask_python() {
  "$BAGVOX_PYTHON" -P -m bagvox.recipe "$@"
}

# Settle the options with those that the run remembers, and lock its directories until all its processes end.
open_run() {
  local pair resolved=false
  find_python
  collect_options
  while IFS= read -r -d '' pair; do
    printf -v "${pair%%=*}" %s "${pair#*=}"
  done < <(ask_python resolve "recipe=$recipe" "${settings[@]}")
  $resolved || exit 2
  mkdir -p "$exp/.bagvox" "$data/.bagvox"
  exec 8>>"$exp/.bagvox/exp.lock" 9>>"$data/.bagvox/data.lock"
  ask_python lock 8 "$exp" 9 "$data"
  trap 'stop 130' INT
  trap 'stop 143' TERM HUP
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

# Run steps/NAME.sh. It is waited for in the background, so that a signal can be passed on at once.
step() {
  local name=$1 status=0
  shift
  BAGVOX_CHECK_ONLY=$checking "$recipe/steps/$name.sh" --nj "$nj" --cmd "$cmd" --config "$config" --force "$force" "$@" &
  wait $! || status=$?
  if ((status)) && $checking; then
    die "stage $current ($title) is missing or out of date, so stage $stage cannot start; run with --stage $current"
  elif ((status)); then
    echo "Stage $current ($title) failed. Once that is mended, the same command goes on from here." >&2
    exit "$status"
  fi
}

run_stages() {
  local current title checking started
  for ((current = 0; current <= stop_stage; current++)); do
    title=$(sed -n "s/^stage_$current() { # //p" "$0")
    if ((current < stage)); then
      checking=true
      "stage_$current"
    else
      if ((current == stage)); then ask_python remember "recipe=$recipe" "${settings[@]}"; fi
      checking=false started=$SECONDS
      echo "$(date +%T) Stage $current: $title" >&2
      "stage_$current"
      echo "  done in $((SECONDS - started)) s" >&2
    fi
    : >>"$exp/.bagvox/bound" # stage 0 has accepted the corpus, so this run now refuses any other
  done
}
