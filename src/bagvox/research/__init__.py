"""Tools for research: verdicts on claims, sweeps, and the check of the intervals."""
