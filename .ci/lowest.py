"""Print the lowest allowed version of each dependency but torch, as constraints for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    name, bounded, versions = requirement.partition(";")[0].partition(">=")
    if bounded and name != "torch":
        print(f"{name}=={versions.partition(',')[0]}")
