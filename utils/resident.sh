# shellcheck shell=bash
# On Linux, run.sh is the child of a resident Python, which has loaded the libraries and runs each step in a copy of
# itself. That spares every step the start of a new Python. src/bagvox/recipe/resident.py is the other end.

# The resident takes one request at a time, so a subshell, which may run beside its parent, has none.
has_resident() {
  [[ $PPID == "${BAGVOX_RESIDENT_PID:-}" && $BASHPID == "$$" ]]
}

# Is it the Python that is wanted, and does it write where we do?
resident_will_do() {
  [[ $BAGVOX_PYTHON == "$BAGVOX_RESIDENT_PYTHON" ]] && shares_output 1 && shares_output 2
}

# The same file is not enough: opened twice, it has two positions. The first line of fdinfo gives the position.
shares_output() {
  local resident=/proc/$BAGVOX_RESIDENT_PID ours theirs
  [[ /dev/fd/$1 -ef $resident/fd/$1 && -r $resident/fdinfo/$1 ]] || return
  read -r ours <"/proc/self/fdinfo/$1" && read -r theirs <"$resident/fdinfo/$1" && [[ $ours == "$theirs" ]]
}

# ask_resident MODULE ARGUMENT... does what `python -m` would, in this directory and with this environment.
ask_resident() {
  local status
  { printf '%s\0' "$PWD" $# "$@" && env -0 && printf '\0'; } >&"$BAGVOX_RESIDENT_FD" || return
  read -r -u "$BAGVOX_RESIDENT_FD" status || status=137 # it has been killed
  return "$status"
}

# Have it stop any step, and wait until it has.
dismiss_resident() {
  trap '' INT TERM HUP # a signal to the whole group comes again, through the resident
  printf '\0\0\0' >&"$BAGVOX_RESIDENT_FD"
  while read -r -u "$BAGVOX_RESIDENT_FD" 2>/dev/null; do :; done
}

# To the user, the resident is the run. Between requests there is nothing to read, but for the end of the file.
end_if_resident_was_killed() {
  if has_resident && read -r -t 0 -u "$BAGVOX_RESIDENT_FD"; then
    exit 137
  fi
}
