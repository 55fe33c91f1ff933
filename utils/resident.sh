# shellcheck shell=bash
# On Linux, run.sh is the child of a resident Python, which has loaded the libraries and runs each step in a copy of
# itself. That spares every step the start of a new Python. src/bagvox/recipe/resident.py is the other end.

has_resident() {
  [[ $PPID == "${BAGVOX_RESIDENT_PID:-}" ]]
}

# The resident takes one request at a time, and writes to its own outputs. So it will not do in a pipeline or in the
# background, or where an output is redirected.
resident_will_do() {
  local outputs=/proc/$BAGVOX_RESIDENT_PID/fd
  [[ $BASHPID == "$$" ]] || return
  if read -r -t 0 -u "$BAGVOX_RESIDENT_FD"; then
    exit 137 # it has been killed, and the run ends with it
  fi
  [[ /dev/fd/1 -ef $outputs/1 && /dev/fd/2 -ef $outputs/2 ]]
}

# ask_resident MODULE ARGUMENT... does what `python -m` would, in this directory and with this environment.
ask_resident() {
  local status
  { printf '%s\0' "$PWD" $# "$@" && env -0 && printf '\0'; } >&"$BAGVOX_RESIDENT_FD"
  read -r -u "$BAGVOX_RESIDENT_FD" status || status=137
  return "$status"
}

# Have it stop any step, and wait until it has.
dismiss_resident() {
  printf '\0\0\0' >&"$BAGVOX_RESIDENT_FD"
  while read -r -u "$BAGVOX_RESIDENT_FD" 2>/dev/null; do :; done
}
