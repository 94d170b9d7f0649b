"""Whether a finding holds, computed from the tidy table.

On each data set, the differences between two selections are paired by seed, and a 90% t-interval
decides; with ``wilcoxon``, the signed-rank test at 5% does, as in the paper.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from torchtopics.study.definition import Finding, Part
from torchtopics.study.measuring import Rows
from torchtopics.tasks.retrieval import paired_p_value

HOLDS, FAILS, UNCLEAR = "holds", "does not hold", "inconclusive"


class Verdict(NamedTuple):
    part: str
    claim: str
    verdict: str
    evidence: str


def select(rows: Rows, wanted: dict[str, Any]) -> Rows:
    allowed = {key: value if isinstance(value, list) else [value] for key, value in wanted.items()}
    return [row for row in rows if all(row.get(key) in values for key, values in allowed.items())]


def means_by(rows: Rows, *keys: str | None) -> dict[Any, float]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row.get(key or "") for key in keys)].append(row["value"])
    return {key: float(np.mean(values)) for key, values in groups.items()}


def _sign(rows: Rows) -> int:
    return -1 if rows[0]["metric"].endswith(("error", "perplexity")) else 1


def _side(rows: Rows, part: Part, wanted: dict[str, Any]) -> Rows:
    """``best`` names the columns whose best value is taken; over the others, rows are averaged."""
    wanted = {"metric": part.y[:1], **wanted}
    tuned = wanted.pop("best", [])
    rows, tuned = select(rows, wanted), tuned if isinstance(tuned, list) else [tuned]
    if rows and tuned:
        means = means_by(rows, *tuned)
        rows = select(
            rows, dict(zip(tuned, max(means, key=lambda key: _sign(rows) * means[key]), strict=True))
        )
    return rows


def _decide(holds: Any, fails: Any) -> str:
    return HOLDS if holds else FAILS if fails else UNCLEAR


def _compare_spread(finding: Finding, a: Rows, b: Rows) -> tuple[str, str]:
    first, second = (np.array(list(means_by(rows, "seed").values())) for rows in (a, b))
    if min(len(first), len(second)) < 2:
        return UNCLEAR, "one seed"
    deviation = first.std(ddof=1)
    if finding.expect == "steady":
        return _decide(deviation <= finding.margin, True), f"sd {deviation:.3f}"
    share = stats.f.cdf(deviation**2 / max(second.var(ddof=1), 1e-30), len(first) - 1, len(second) - 1)
    return _decide(share > 0.95, share < 0.05), f"sd {deviation:.3f} vs {second.std(ddof=1):.3f}"


def _compare(finding: Finding, part: Part, a: Rows, b: Rows) -> tuple[str, str]:
    keys = ("item",) if "item" in a[0] else ("seed", part.x) if finding.wilcoxon else ("seed",)
    first, second = means_by(a, *keys), means_by(b, *keys)
    pairs = np.array([(first[key], second[key]) for key in first if key in second]).reshape(-1, 2)
    if not len(pairs):
        return UNCLEAR, "no pairs"
    gain = _sign(a) * (pairs[:, 0] - pairs[:, 1])
    evidence = " vs ".join(f"{mean:.3f}" if abs(mean) < 100 else f"{mean:.0f}" for mean in pairs.mean(axis=0))
    if len(gain) < (6 if finding.wilcoxon else 2):  # fewer pairs cannot reach significance
        return UNCLEAR, f"{evidence}, too few pairs"
    if finding.wilcoxon:
        p = paired_p_value(*pairs.T)
        worse, better = p < 0.05 and gain.mean() < 0, p < 0.05 and gain.mean() > 0
        outcomes = {
            "better": _decide(better, worse),
            "level": _decide(p >= 0.05, True),
            "not_worse": _decide(not worse, True),
        }
        return outcomes[finding.expect], f"{evidence}, p={p:.2g}"
    reach, margin = stats.t.ppf(0.95, len(gain) - 1) * stats.sem(gain), finding.margin
    low, high = gain.mean() - reach, gain.mean() + reach
    outcomes = {
        "better": _decide(low > 0, high <= 0),
        "level": _decide(-margin <= low and high <= margin, high < -margin or low > margin),
        "not_worse": _decide(low >= -margin, high < -margin),
    }
    return outcomes[finding.expect], evidence


def judge(part: Part, finding: Finding, rows: Rows) -> Verdict:
    """It holds, or does not, if at least half the data sets say so and none says the opposite."""
    outcomes, notes = [], []
    for dataset in dict.fromkeys(row["dataset"] for row in rows):
        own = select(rows, {"dataset": dataset})
        a, b = _side(own, part, finding.a), _side(own, part, finding.b or finding.a)
        if a and b:
            spread = finding.expect in ("more_variable", "steady")
            outcome, evidence = _compare_spread(finding, a, b) if spread else _compare(finding, part, a, b)
            outcomes.append(outcome)
            notes.append(f"{dataset} {evidence} ({ {HOLDS: 'yes', FAILS: 'no', UNCLEAR: '?'}[outcome] })")
    yes, no = outcomes.count(HOLDS), outcomes.count(FAILS)
    verdict = _decide(not no and 2 * yes >= len(outcomes) > 0, not yes and 2 * no >= len(outcomes) > 0)
    return Verdict(part.name, finding.claim, verdict, "; ".join(notes) or "not measured")
