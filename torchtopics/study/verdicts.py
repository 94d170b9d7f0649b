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
_SHORT = {HOLDS: "yes", FAILS: "no", UNCLEAR: "unclear"}


class Verdict(NamedTuple):
    part: str
    claim: str
    verdict: str
    metric: str
    evidence: str


class _Outcome(NamedTuple):
    """Of one data set."""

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


def _compare_spread(finding: Finding, a: Rows, b: Rows) -> _Outcome:
    first, second = (np.array(list(means_by(rows, "seed").values())) for rows in (a, b))
    if min(len(first), len(second)) < 2:
        return _Outcome(UNCLEAR, "one seed")
    deviation = first.std(ddof=1)
    if finding.expect == "steady":
        steady = deviation <= finding.margin
        return _Outcome(_decide(steady, True), f"sd {deviation:.3f}")
    share = stats.f.cdf(deviation**2 / max(second.var(ddof=1), 1e-30), len(first) - 1, len(second) - 1)
    evidence = f"sd {deviation:.3f} vs {second.std(ddof=1):.3f}"
    return _Outcome(_decide(share > 0.95, share < 0.05), evidence)


def _compare(finding: Finding, part: Part, a: Rows, b: Rows) -> _Outcome:
    keys = ("item",) if "item" in a[0] else ("seed", part.x) if finding.wilcoxon else ("seed",)
    first, second = means_by(a, *keys), means_by(b, *keys)
    pairs = np.array([(first[key], second[key]) for key in first if key in second]).reshape(-1, 2)
    if not len(pairs):
        return _Outcome(UNCLEAR, "no pairs")
    gain = _sign(a) * (pairs[:, 0] - pairs[:, 1])
    evidence = " vs ".join(f"{mean:.3f}" if abs(mean) < 100 else f"{mean:.0f}" for mean in pairs.mean(axis=0))
    if len(gain) < (6 if finding.wilcoxon else 2):  # fewer pairs cannot reach significance
        return _Outcome(UNCLEAR, f"{evidence}, too few pairs")
    mean, margin = gain.mean(), finding.margin
    if finding.wilcoxon:
        p = paired_p_value(*pairs.T)
        worse, better = p < 0.05 and mean < 0, p < 0.05 and mean > 0
        outcomes = {
            "better": _decide(better, worse),
            "level": _decide(p >= 0.05, True),
            "not_worse": _decide(not worse, True),
        }
        return _Outcome(outcomes[finding.expect], f"{evidence}, p={p:.2g}")
    reach = stats.t.ppf(0.95, len(gain) - 1) * stats.sem(gain)
    low, high = mean - reach, mean + reach
    outcomes = {
        "better": _decide(low > 0, high <= 0),
        "level": _decide(-margin <= low and high <= margin, high < -margin or low > margin),
        "not_worse": _decide(low >= -margin, high < -margin),
    }
    return _Outcome(outcomes[finding.expect], evidence)


def _overall(verdicts: list[str]) -> str:
    """A plain verdict needs every data set to agree. Otherwise it says how many gave each answer."""
    if len(set(verdicts)) <= 1:
        return verdicts[0] if verdicts else UNCLEAR
    counts = [f"{each} on {verdicts.count(each)}" for each in (HOLDS, FAILS) if each in verdicts]
    return f"{', '.join(counts)} of {len(verdicts)}"


def _metrics_in_words(compared: list[tuple[str, str]]) -> str:
    """A side that takes the best of several metrics may have another on each data set."""
    sides = [" or ".join(dict.fromkeys(side)) for side in zip(*compared, strict=True)]
    return " vs ".join(dict.fromkeys(sides))


def judge(part: Part, finding: Finding, rows: Rows) -> Verdict:
    outcomes, notes, compared = [], [], []
    for dataset in dict.fromkeys(row["dataset"] for row in rows):
        own = select(rows, {"dataset": dataset})
        a, b = _side(own, part, finding.a), _side(own, part, finding.b or finding.a)
        if a and b:
            spread = finding.expect in ("more_variable", "steady")
            outcome = _compare_spread(finding, a, b) if spread else _compare(finding, part, a, b)
            outcomes.append(outcome)
            compared.append((a[0]["metric"], b[0]["metric"]))
            notes.append(f"{dataset} {outcome.evidence} ({_SHORT[outcome.verdict]})")
    verdict = _overall([each.verdict for each in outcomes])
    return Verdict(
        part.name, finding.claim, verdict, _metrics_in_words(compared), "; ".join(notes) or "not measured"
    )
