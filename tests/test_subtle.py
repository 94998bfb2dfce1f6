"""Faults in a few rows, one column or one relation, each found by the view that is meant for it."""

import numpy as np
import pandas as pd
import pytest

import kernscope as ks

ROWS = 600


def clean(rng):
    a, b, c = rng.standard_normal((3, ROWS))
    plan = rng.integers(4, size=ROWS)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "c": c,
            "total": a + b + c + 0.1 * rng.standard_normal(ROWS),
            **{f"noise {i}": rng.standard_normal(ROWS) for i in range(8)},
            "plan": np.array(list("pqrs"))[plan],
            "price": np.array(["low", "fair", "high", "top"])[plan],
            "region": rng.choice(list("uvwxyz"), ROWS),
        }
    )


def first(table, count):
    return table.index < count


FAULTS = {
    "filled in": ("heaped values", lambda t: {"noise 0": t["noise 0"].mask(first(t, 20), 0.3)}),
    "rounded": (
        "heaped values",
        lambda t: {"noise 0": t["noise 0"].mask(first(t, 25), t["noise 0"].round(1))},
    ),
    "broken join": (
        "odd combinations",
        lambda t: {"price": t.price.mask(first(t, 30), t.price[::-1].to_numpy())},
    ),
    "looser total": ("leverage", lambda t: {"total": 2 * t.total - (t.a + t.b + t.c)}),
    "two modes": (
        "one shape",
        lambda t: {"noise 0": 0.9 * np.sign(t["noise 0"]) + 0.43 * t["noise 0"][::-1].to_numpy()},
    ),
    "sizes agree": (
        "one relation",
        lambda t: {"noise 0": np.sign(t["noise 0"]) * t["noise 1"].abs()},
    ),
    "three-way": (
        "one relation",
        lambda t: {"noise 0": t["noise 0"].abs() * np.sign(t["noise 1"] * t["noise 2"])},
    ),
    "segment": (
        "one segment",
        lambda t: {"region": t.region.mask((t.plan == "p") & (t.region < "y"), "u")},
    ),
}


def view_pvalue(result, name):
    return min(view.pvalue for view in result.views if view.name == name)


@pytest.mark.parametrize("method", ["exact", "approximate"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found_by_its_view(fault, method, rng):
    view, change = FAULTS[fault]
    x, y = clean(rng), clean(rng)
    y = y.assign(**change(y)).sample(frac=1, random_state=0, ignore_index=True)
    assert view_pvalue(ks.two_sample(x, y, method=method, n_resamples=499, rng=0), view) <= 0.05


def test_a_fault_in_both_samples_keeps_the_level(rng):
    def broken():
        table = clean(rng)
        for _, change in FAULTS.values():
            table = table.assign(**change(table))
        return table.sample(300, random_state=rng, ignore_index=True)

    pvalues = [ks.two_sample(broken(), broken(), n_resamples=99, rng=rng).pvalue for _ in range(40)]
    assert np.mean(np.array(pvalues) <= 0.1) <= 0.25
    assert 0.35 < np.mean(pvalues) < 0.65


def test_plain_noise_pays_for_no_view_of_a_pattern(rng):
    names = {view.name for view in ks.two_sample(*rng.standard_normal((2, 300, 60)), rng=0).views}
    assert not names & {"heaped values", "odd combinations", "leverage", "one segment"}


def test_several_words_are_found_together(rng):
    def lines(count):
        return [" ".join(f"w{i}" for i in rng.integers(900, size=6)) for _ in range(count)]

    topic = [f"{line} topic{i % 12}" for i, line in enumerate(lines(72))]
    result = ks.two_sample(lines(500), list(rng.permutation(lines(428) + topic)), rng=0)
    assert view_pvalue(result, "some rare items") <= 0.05
    assert view_pvalue(result, "one rare item") > 0.05
    assert result.witness(["topic3 topic5"])[0] > 0
