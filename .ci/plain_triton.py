"""Print the Triton requirement of the torch that a plain ``pip install torch`` gets."""

import json
import subprocess
import sys

dry_run = ["install", "--quiet", "--dry-run", "--ignore-installed", "--no-deps", "--report", "-", "torch"]
report = json.loads(subprocess.check_output([sys.executable, "-m", "pip", *dry_run]))
requirements = report["install"][0]["metadata"]["requires_dist"]
print(next(each.partition(";")[0] for each in requirements if each.startswith("triton")))
