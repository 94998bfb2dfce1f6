import re

import numpy as np
import pytest

import kernscope as ks
from kernscope.kernels import Gaussian, Linear

X, Y = np.random.default_rng(0).standard_normal((2, 120, 3))
QUICK = {"n_resamples": 199, "rng": 7}


@pytest.fixture(scope="module")
def faulty():
    x = {"age": 40 + 9 * X[:, 0], "pay": X[:, 1], "lost": X[:, 2]}
    y = {"age": np.where(np.arange(120) % 6 == 1, 999, 40 + 9 * Y[:, 0]), "pay": Y[:, 1]}
    return ks.two_sample(x, y, series=False, **QUICK)


def test_a_caution_follows_the_verdict_and_routine_notes_come_last(faulty):
    lines = faulty.summary()
    assert lines[1].startswith("Caution: ")
    assert "'lost'" in lines[1]
    assert lines[2] == "Changes in 1 of 2 columns:"
    assert lines[3].startswith("  age: ")
    assert "seed 7" in lines[-2]
    assert lines[-1].startswith("Note: Put on a common scale")


def test_the_verdict_names_faulty_rows(faulty):
    (line,) = (line for line in faulty.summary() if "counted from 0" in line)
    assert [int(row) % 6 for row in line.partition("(")[0].split(",")] == [1] * 5


def test_pages_fold_what_is_routine_and_nothing_else(faulty, tmp_path):
    faulty.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    for html in (page, faulty._repr_html_()):
        open_part = re.sub("<details>.*?</details>", "", html, flags=re.DOTALL)
        assert open_part.index("Caution:") < open_part.index("age: ")
        assert "common scale" in html
        assert "common scale" not in open_part
    assert page.rindex("<h2>") == page.index("<h2>Method")


def test_a_link_is_worded_with_x_first_whichever_side_leads():
    result = ks.independence({"dose": X[:, 0]}, {"pain": Y[:, 0] - 2 * X[:, 0]}, **QUICK)
    assert result.summary()[2].startswith("  pain falls as dose rises")


@pytest.mark.parametrize(
    ("x", "kind"), [(X + 0.6, "location"), (X.reshape(-1, 12) * 1.5, "spread")]
)
def test_a_misfit_says_its_kind(x, kind):
    assert kind in ks.goodness_of_fit(x, np.negative, **QUICK).summary()[2]


SUBJECTS = np.arange(120) // 40


@pytest.mark.parametrize(
    ("run", "said", "unsaid"),
    [
        (lambda: ks.two_sample(X, Y, **QUICK), ["adaptive default", "199 random perm"], "Holm"),
        (
            lambda: ks.two_sample(X, Y, kernel=Gaussian(2.0), null="gamma", rng=7),
            ["Gaussian(bandwidth=2.0)", "gamma law"],
            "permutations",
        ),
        (
            lambda: ks.two_sample(X, Y, kernel=[Gaussian(2.0), Linear()], **QUICK),
            ["2 kernels", "Linear("],
            "default",
        ),
        (lambda: ks.two_sample(X, Y, method="linear", rng=7), ["linear-time", "normal"], "Wilson"),
        (lambda: ks.two_sample(X, Y, method="approximate", **QUICK), ["near-linear"], "every pair"),
        (
            lambda: ks.two_sample(X, Y, groups=(SUBJECTS, SUBJECTS + 3), **QUICK),
            ["all 20 permutations of whole subjects"],
            "It takes more",
        ),
        (lambda: ks.two_sample(X, Y, series=True, **QUICK), ["blocks", "approximate"], "Hemerik"),
        (lambda: ks.k_sample([X, Y, Y + 2], **QUICK), ["Holm", "2 (n = 120)"], "HSIC"),
        (lambda: ks.independence(X, Y, **QUICK), ["HSIC", "120 pairs", "default"], "MMD"),
        (lambda: ks.goodness_of_fit(X, np.negative, **QUICK), ["Stein", "wild boot"], "permut"),
    ],
)
def test_the_method_says_what_was_run_and_lists_what_it_cites(run, said, unsaid):
    paragraph, _, *sources = run().methods().splitlines()
    for words in (*said, f"kernscope {ks.__version__}", "seed 7"):
        assert words in paragraph
    assert unsaid not in paragraph
    cited = set(re.findall(r"([\w-]+)(?: et al\.| and \w+)?, (\d{4})[;)]", paragraph))
    assert cited == {re.match(r"([\w-]+).*?\((\d{4})\)", source).groups() for source in sources}
