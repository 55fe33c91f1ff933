"""`python benchmarks compare|scale name=value...`, for local/benchmark.sh and local/benchmark_scale.sh."""

import os
import sys

from bagvox.steps.__main__ import call

# sherpa-onnx brings its own onnxruntime, which bagvox does not start. Child processes inherit the setting.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

call(sys.argv[1], sys.argv[2:])
