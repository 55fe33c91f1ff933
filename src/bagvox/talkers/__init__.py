"""Who talks when in a recording. `finding.py` has the whole method."""
