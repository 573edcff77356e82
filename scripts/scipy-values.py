#!/usr/bin/env python3
"""Print tests/fixtures/scipy.json: values that `cargo test --lib scipy` holds our statistics to.

Each is found by another route than ours, and with scipy's own distributions and solvers.
"""

import json
import sys
from collections.abc import Sequence

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray
from scipy import optimize, stats

Stratum = Sequence[int]  # passed and of in the arm, then in the other
Floats = NDArray[np.float64]


def tails(strata: Sequence[Stratum]) -> dict[str, float]:
    law = np.ones(1)
    for x1, n1, x2, n2 in strata:
        law = np.convolve(law, stats.hypergeom.pmf(np.arange(n1 + 1), n1 + n2, x1 + x2, n1))
    seen = sum(stratum[0] for stratum in strata)
    tail = min(law[: seen + 1].sum(), law[seen:].sum())
    return {"p_exact": min(1.0, 2 * tail), "p_mid": min(1.0, 2 * tail - law[seen])}


def likeliest(stratum: Stratum, delta: float) -> float:
    """The second rate: the best of the likelihood's turning points and the ends of its range."""
    x1, n1, x2, n2 = stratum
    p2 = Polynomial([0, 1])
    p1 = p2 + delta
    slope = (x1 - n1 * p1) * p2 * (1 - p2) + (x2 - n2 * p2) * p1 * (1 - p1)
    low, high = max(0.0, -delta), min(1.0, 1 - delta)
    places = np.clip(np.r_[slope.roots().real, low, high], low, high)
    fit = stats.binom.logpmf(x1, n1, np.clip(places + delta, 0, 1)) + stats.binom.logpmf(x2, n2, places)
    return float(places[fit.argmax()])


def interval(strata: Sequence[Stratum], critical: float) -> list[float]:
    x1, n1, x2, n2 = np.array(strata, dtype=float).T
    weights = n1 * n2 / (n1 + n2)
    estimate = float(np.average(x1 / n1 - x2 / n2, weights=weights))

    def excess(delta: float) -> float:
        p2 = np.array([likeliest(stratum, delta) for stratum in strata])
        p1 = p2 + delta
        variance = (p1 * (1 - p1) / n1 + p2 * (1 - p2) / n2) * (n1 + n2) / (n1 + n2 - 1)
        return float(abs(estimate - delta) * weights.sum() - critical * np.sqrt(weights**2 @ variance))

    def bound(end: float) -> float:
        if estimate == end:
            return end
        return float(optimize.brentq(excess, estimate + end * 1e-5, end * (1 - 1e-9), xtol=1e-13))

    return [bound(-1), bound(1)]


def spent(share: float) -> float:
    return 0.04 * share**2 if share <= 1 else 0.05 - 0.01 / share


def excess_leaving(bound: float, places: Floats, chances: Floats, step: float, allowed: float) -> float:
    across = stats.norm.sf(bound, places, step) + stats.norm.cdf(-bound, places, step)
    return float(chances @ across) - allowed


def boundaries(shares: Sequence[float]) -> list[float]:
    """By Gauss-Legendre quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(1200)
    places, chances, before, critical = np.zeros(1), np.ones(1), 0.0, []
    for share in shares:
        step, allowed = np.sqrt(share - before), spent(share) - spent(before)
        bound = optimize.brentq(excess_leaving, 0, 30, (places, chances, step, allowed), xtol=1e-14)
        critical.append(bound / np.sqrt(share))
        chances = bound * weights * (stats.norm.pdf(bound * nodes[:, None], places, step) @ chances)
        places, before = bound * nodes, share
    return critical


def ratio(tasks: Sequence[Sequence[Floats]]) -> list[float]:
    logs = [np.log(side) for task in tasks for side in task]
    centre = (sum(side.mean() for side in logs[::2]) - sum(side.mean() for side in logs[1::2])) / len(tasks)
    variances = np.array([stats.sem(side) ** 2 for side in logs])
    freedom = variances.sum() ** 2 / (variances**2 / [len(side) - 1 for side in logs]).sum()
    ends = stats.t.interval(0.95, freedom, centre, np.sqrt(variances.sum()) / len(tasks))
    return [float(end) for end in np.exp(ends)]


def sign_flip(differences: Sequence[int]) -> float:
    test = stats.permutation_test(np.array([differences]), np.sum, permutation_type="samples", n_resamples=2**20)
    return float(test.pvalue)


def main() -> None:
    rng = np.random.default_rng(1)
    tables = [[[5, 5, 0, 5]], [[5, 5, 5, 5]] * 3, [[0, 4, 0, 4]], [[14, 20, 8, 20]], [[510, 1000, 470, 1000]]]
    for case in range(75):
        tasks = int(rng.choice([1, 2, 5, 12]))
        n1 = rng.integers(1, 21, tasks) if case % 3 else np.full(tasks, rng.integers(2, 11))
        n2 = rng.integers(1, 21, tasks) if case % 3 == 2 else n1
        base = rng.beta(0.6, 0.6, tasks)
        arm = np.clip(base + rng.normal(0, 0.25), 0, 1)
        tables.append(np.c_[rng.binomial(n1, arm), n1, rng.binomial(n2, base), n2].tolist())
    criticals = rng.uniform(1.96, 3.5, len(tables)).round(3)
    designs = [[look / n for look in range(1, looks + 1)] for n, looks in [(1, 4), (3, 20), (10, 20), (60, 60)]]
    designs += [[pairs / 31 for pairs in (7, 14, 21, 25, 29, 30, 31, 34, 41)], [0.99, 0.995, 1.0]]
    costs = [
        [[rng.lognormal(0, 0.5, rng.integers(2, most)).round(4) for _ in range(2)] for _ in range(tasks)]
        for tasks, most in [(1, 3), (1, 8), (2, 4), (5, 6), (12, 12)]
    ]
    flips = [rng.integers(-3, 6, tasks).tolist() for tasks in (2, 4, 6, 8, 10, 12, 14)]
    values = {
        "tables": [
            {"strata": strata, "critical": critical, **tails(strata), "interval": interval(strata, critical)}
            for strata, critical in zip(tables, criticals, strict=True)
        ],
        "boundaries": [{"shares": shares, "critical": boundaries(shares)} for shares in designs],
        "ratios": [
            {"tasks": [[side.tolist() for side in task] for task in tasks], "interval": ratio(tasks)}
            for tasks in costs
        ],
        "sign_flips": [{"differences": differences, "p": sign_flip(differences)} for differences in flips],
    }
    parts = [f'"{key}": [\n' + ",\n".join(map(json.dumps, cases)) + "\n]" for key, cases in values.items()]
    sys.stdout.write("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
