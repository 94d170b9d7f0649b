"""Print the lowest allowed version of each dependency, extras included, as constraints for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [each for listed in project["optional-dependencies"].values() for each in listed]
for requirement in dict.fromkeys([*project["dependencies"], *extras]):
    name, bounded, versions = requirement.partition(";")[0].partition(">=")
    if bounded and name not in ("torch", "triton", "ruff", "mypy"):
        print(f"{name}=={versions.partition(',')[0]}")
