"""Put a finished study's tables and figures into docs/findings.md, below the written part."""

import re
import shutil
import sys
from pathlib import Path

from bench.jobs import RESULTS, ROOT

HEADING = "# Results of the study"

if __name__ == "__main__":
    study, page = Path(sys.argv[1]), ROOT / "docs" / "findings.md"
    results = (study / "findings.md").read_text("utf-8")
    (RESULTS / "study").mkdir(parents=True, exist_ok=True)
    for figure in study.glob("*.png"):
        shutil.copy(figure, RESULTS / "study")
    results = re.sub(r"\]\((.+\.png)\)", r"](results/study/\1)", re.sub(r"(?m)^#", "##", results))
    page.write_text(page.read_text("utf-8").partition(f"#{HEADING}")[0] + results, "utf-8")
