"""`python benchmarks compare|scale name=value...`, for local/benchmark.sh and local/benchmark_scale.sh."""

import sys

from bagvox.steps.__main__ import call

call(sys.argv[1], sys.argv[2:])
