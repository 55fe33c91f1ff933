"""No answer but an accept passes for one, and no failure passes for a reject."""

import sys

import pytest
from running import call

from bagvox.api import Decision, Identification


@pytest.mark.parametrize("accept", [True, False, None])
def test_only_an_accept_is_true(accept):
    decision = Decision(1.0, 0.0, (3.0, 3.0), accept=accept)
    assert bool(decision) == (accept is True)
    assert bool(Identification("Ada" if accept else None, accept, {"Ada": decision})) == (accept is True)


@pytest.mark.parametrize("failure", ["raise MemoryError", "ctypes.CDLL(None).exit(1)"])
@pytest.mark.parametrize("moment", ["numpy", "soundfile"])
def test_running_out_of_memory_is_an_error(failure, moment):
    """OpenBLAS calls C's exit."""
    script = f"""import ctypes, sys
def fail(event, arguments):
    if event == "import" and arguments[0] == "{moment}":
        {failure}
sys.addaudithook(fail)
import bagvox.commands
bagvox.commands.main()"""
    done = call(sys.executable, "-c", script, "compare", "a.wav", "b.wav", ok=False)
    assert done.returncode == 2
    assert done.stderr in ("", "ERROR: there is not enough memory\n")
