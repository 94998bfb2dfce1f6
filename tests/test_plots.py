import os
import subprocess
import sys
from html import unescape
from html.parser import HTMLParser
from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from scipy import sparse

import kernscope as ks
from kernscope.results.plots import canvas

# matplotlib only warns of missing glyphs, collapsed layouts and empty ranges.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def _no_display():
    matplotlib.use("agg")
    pyplot.close("all")  # the manual's examples leave theirs open
    yield
    pyplot.close("all")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def compare(x, y, **options):
    return ks.two_sample(x, y, n_resamples=199, rng=0, **options)


def panels(result, **options):
    """Each panel's axes by its title, once the figure has been drawn."""
    figure = result.plot(**options)
    figure.savefig(BytesIO(), format="raw", dpi=30)
    return {panel.get_suptitle().replace("\n", " "): panel.axes[0] for panel in figure.subfigs}


def alone(result, name, **options):
    figure = result.plot(name, **options)
    figure.savefig(BytesIO(), format="raw", dpi=30)
    return figure.axes[0]


def words(artist):
    return [text.get_text() for text in artist.findobj(Text)]


class Page(HTMLParser):
    def __init__(self, result, folder, **options):
        super().__init__()
        self.tags, self.sources, self.texts = set(), [], []
        result.report(folder / "report.html", **options)
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def shifted():
    return compare(normal(80, 4), normal(70, 4, seed=1) + np.array([0, 0, 2, 0]))


@pytest.fixture(scope="module")
def tables():
    def table(seed, mass, towns, start):
        rng = np.random.default_rng(seed)
        grams = np.where(rng.random(120) < 0.3, np.nan, rng.normal(mass, 100, 120))
        town = rng.choice(["Ayr", "Rye", "Ely"], 120, p=towns)
        born = np.datetime64(start) + rng.integers(40, size=120) * 30
        return pd.DataFrame({"grams": grams, "town": town, "born": born})

    return table(0, 4000, [0.8, 0.1, 0.1], "2001-01-01"), table(
        1, 5000, [0.2, 0.4, 0.4], "2002-06-01"
    )


def test_the_null_holds_every_resample_and_the_threshold(shifted):
    axes = alone(shifted, "null")
    assert sum(bar.get_height() for bar in axes.patches) == 199
    assert axes.lines[0].get_xdata()[0] == shifted.threshold
    assert pyplot.get_fignums() == [axes.get_figure().figure.number]


def test_the_ladder_shows_each_rung_and_marks_the_median(shifted):
    ladder, others = alone(shifted, "bandwidths"), alone(shifted, "views")
    rungs = sorted((row.bandwidth, row.score) for row in shifted.views if row.name == "Gaussian")
    np.testing.assert_allclose(ladder.lines[0].get_xydata(), rungs)
    (mark,) = ladder.texts
    rows = np.r_[normal(80, 4), normal(70, 4, seed=1) + np.array([0, 0, 2, 0])]
    median = np.median(np.linalg.norm(rows[:, None] - rows, axis=2))
    assert mark.get_position()[0] == pytest.approx(median, rel=0.05)
    assert "one column" in words(others)


def test_the_map_gathers_a_cohort_despite_an_outlier():
    x, y = normal(250, 20), normal(250, 20, seed=1)
    y[:40] = 1 + 0.3 * y[:40]
    x[0] = 1e12
    dots = alone(compare(x, y), "map").collections[0]
    points = np.asarray(dots.get_offsets())
    cohort = points[np.argsort(dots.get_array())[-30:]]
    assert np.ptp(cohort, axis=0).max() < np.ptp(np.quantile(points, [0.1, 0.9], axis=0)) / 3


def test_columns_are_in_the_users_terms(tables):
    by_name = panels(compare(*tables))
    assert [bar.get_width() for bar in by_name["town = Ayr"].patches] == pytest.approx(
        [(table["town"] == "Ayr").mean() for table in tables]
    )
    shares, edges, _ = by_name["grams"].patches[-1].get_data()
    grams = tables[1]["grams"].dropna()
    np.testing.assert_allclose(shares, np.histogram(grams, edges)[0] / len(grams), atol=0.02)
    first, _, last = (tick.get_text() for tick in by_name["born"].get_xticklabels())
    assert "2001-01" < first < "2002-06" < "2004-03" < last < "2005-09"


def test_a_wild_value_is_counted_at_the_edge():
    y = normal(100, seed=1) + 1
    y[3] = 1e12
    axes = alone(compare(normal(100), y), "column")
    assert axes.get_xlim()[1] < 10
    assert "1 beyond the edge" in words(axes)


@pytest.mark.parametrize("channels_first", [False, True])
def test_colour_images_show_what_is_over_represented(channels_first):
    x, y = np.random.default_rng(0).integers(60, size=(2, 80, 8, 8, 3), dtype=np.uint8)
    y[::3, :, :, 0] += 190
    if channels_first:
        x, y = np.moveaxis(x, 3, 1), np.moveaxis(y, 3, 1)
    sheet = alone(compare(x, y), "typical").images[0].get_array()
    assert np.mean(sheet[..., 0] - sheet[..., 1]) > 0.5


@pytest.mark.parametrize("kernel", [None, ks.kernels.BagOfWords()])
def test_texts_show_words_and_documents(kernel, tmp_path):
    x, y = ([f"the {word} of day {i}" for i in range(30)] for word in ("cod", "wheat"))
    result = compare(x, y, kernel=kernel)
    assert {"cod", "wheat"} <= set(words(alone(result, "words")))
    assert "day" not in words(alone(result, "words"))
    assert set(words(panels(result)["Typical rows of y, of a kind that is rarer in x"])) & set(y)
    assert set(Page(result, tmp_path).texts) & set(x)


def test_k_samples_show_pairs(tmp_path):
    samples = {f"g{i}": normal(30, 2, seed=i) + 3 * (i == 7) for i in range(8)}
    result = ks.k_sample(samples, rng=0, n_resamples=199, control="g0")
    found = panels(result)
    assert [t.get_text() for t in found["Pairs that differ: 1 of 7"].get_yticklabels()] == [
        "g0 / g7"
    ]
    assert " g7" in words(found["column 0"])
    assert "Pairs of samples" in Page(result, tmp_path).texts


def relate(x, y):
    return ks.independence(x, y, n_resamples=199, rng=0)


def test_one_column_a_side_is_drawn_as_it_is():
    x = normal(100)
    y = x**2 + normal(100, seed=1)
    (axes,) = panels(relate(x, y)).values()
    (dots,) = axes.collections
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x", "y")
    assert sorted(map(tuple, dots.get_offsets())) == sorted(zip(x, y, strict=True))


def test_the_pair_that_carries_a_dependence_is_drawn_in_the_users_terms(tmp_path):
    town = np.random.default_rng(0).choice(["Ayr", "Rye", "Ely"], 150)
    x = pd.DataFrame({"age": normal(150, seed=1), "town": town})
    y = pd.DataFrame(
        {"rent": 900 + 90 * (town == "Rye") + 9 * normal(150), "tax": normal(150, seed=2)}
    )
    result = relate(x, y)
    axes = panels(result)["rent varies with town"]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("town", "rent")
    across, rent = axes.collections[0].get_offsets().T
    ticks = [tick.get_text() for tick in axes.get_xticklabels()]
    assert {ticks[round(place)] for place in across[rent > 945]} == {"Rye"}
    assert {"x and y are dependent", "rent"} <= set(Page(result, tmp_path).texts)


def test_without_a_telling_pair_the_projections_are_drawn():
    result = relate(normal(80, 5), normal(80, 5, seed=1))
    axes = alone(result, "dependence")
    assert "not significant" in axes.get_title("left")
    np.testing.assert_allclose(axes.collections[0].get_offsets().T, result.projections())


def test_under_strata_what_they_share_is_not_drawn():
    site, x = np.arange(120) % 2, normal(120)
    result = ks.independence(x + 9 * site, x + normal(120, seed=1), strata=site, rng=0)
    across = alone(result, "dependence").collections[0].get_offsets()[:, 0]
    within = x - np.array([x[site == each].mean() for each in site])
    np.testing.assert_allclose(np.sort(across), np.sort(within), atol=1e-9)


def dated(*days):
    return pd.DataFrame({"until": np.array(days * 10, "datetime64[s]")})


def gram_blocks():
    rows = normal(40, 3)
    gram = rows @ rows.T
    return compare(gram[:20], gram[20:], kernel=ks.kernels.Precomputed())


def scattered(seed):
    return sparse.random_array((60, 20_000), density=0.002, rng=seed, format="csr")


@pytest.mark.parametrize(
    "run",
    [
        pytest.param(lambda: compare(np.ones((9, 3)), np.ones((9, 3))), id="constant"),
        pytest.param(lambda: compare(normal(2, 3), normal(2, 3) + 9), id="two against two"),
        pytest.param(lambda: compare([3.0] * 12, [8.0] * 12), id="two values"),
        pytest.param(lambda: compare(normal(30, 2) * 1e-30, normal(9, 2) * 1e-29), id="tiny"),
        pytest.param(lambda: compare(normal(90), normal(99) + 1, null="gamma"), id="analytic"),
        pytest.param(lambda: compare(normal(200), normal(200) + 2, method="linear"), id="linear"),
        pytest.param(
            lambda: compare(dated("2020", "2021"), dated("2020", "9999-12-31")), id="end of time"
        ),
        pytest.param(lambda: relate(np.ones(20), normal(20)), id="independent of a constant"),
        pytest.param(gram_blocks, id="precomputed"),
        pytest.param(lambda: compare(scattered(0), scattered(1)), id="sparse and wide"),
        pytest.param(lambda: ks.goodness_of_fit(normal(60) + 1, np.negative, rng=0), id="fit"),
    ],
)
def test_any_result_draws_every_panel_that_it_lists(run, tmp_path, monkeypatch):
    result = run()
    assert panels(result)
    for name in result.panels:
        assert alone(result, name).has_data()
    monkeypatch.setattr(canvas, "picture", lambda _: b"")
    assert f"rng={result.seed}" in Page(result, tmp_path).texts


def test_only_what_is_significant_is_drawn(shifted):
    assert list(panels(shifted)) == ["column 2"]
    alike = compare(normal(80, 4), normal(70, 4, seed=1))
    assert list(panels(alike)) == ["The statistic against what chance gives"]
    assert alike.plot().get_figheight() < 4


def test_a_panel_goes_on_the_users_axes_and_nowhere_else(shifted):
    figure, (left, right) = pyplot.subplots(1, 2)
    place = left.get_position().bounds
    for name in shifted.panels:
        assert shifted.plot(name, ax=left) is figure
        assert left.has_data()
        left.clear()
    assert (figure.axes, left.get_position().bounds) == ([left, right], place)
    assert not right.has_data()
    assert pyplot.get_fignums() == [figure.number]
    shifted.plot(column=1, ax=right)
    assert right.get_xlabel() == "column 1"


def test_an_absent_panel_or_column_is_refused_with_those_that_exist(shifted):
    with pytest.raises(ks.InputError, match=r"no panel 'pairs'.*'column'.*'map'.*'null'"):
        shifted.plot("pairs")
    with pytest.raises(ks.InputError, match=r"no column 'age'.*'2'"):
        shifted.plot(column="age")
    assert not pyplot.get_fignums()


@pytest.fixture(scope="module")
def cohort():
    """Rows 30 to 49 of y lie apart, and rows before them are dropped."""
    x, y = normal(80, 12), normal(90, 12, seed=1)
    y[30:50] = 3 + 0.2 * y[30:50]
    x[:3, 0] = y[:7, 0] = np.nan
    return compare(x, y, missing="drop", series=False)


@pytest.mark.parametrize("form", [tuple, np.concatenate, lambda p: {"y": p[1], "x": p[0]}])
def test_labels_and_coordinates_follow_rows_past_those_dropped(cohort, form, tmp_path):
    labels = form([[f"<x{i}>" for i in range(80)], [f"<y{i}>" for i in range(90)]])
    planted = {f"<y{i}>" for i in range(30, 50)}
    assert len(set(words(alone(cohort, "typical", labels=labels))) & planted) == 8
    assert len({line.strip() for line in cohort.summary(labels=labels)} & planted) == 3
    texts = Page(cohort, tmp_path, labels=labels).texts
    number, label = [text for text in texts[texts.index("label") + 1 :] if text.strip()][:2]
    assert label == f"<y{number}>"

    places = form([np.c_[np.zeros(80), np.arange(80)], np.c_[np.ones(90), np.arange(90)]])
    dots = panels(cohort, coordinates=places)["Where the samples differ"].collections[0]
    strongest = dots.get_offsets()[np.argsort(dots.get_array())[-20:]]
    assert sorted(map(tuple, strongest)) == [(1, row) for row in range(30, 50)]


def test_labels_follow_rows_that_were_paired_by_their_index():
    x, y = pd.DataFrame({"a": normal(60)}), pd.DataFrame({"a": normal(60, seed=1)})
    y.loc[:19, "a"] += 9
    y = y.sample(frac=1, random_state=0)
    lines = compare(x, y, paired=True, series=False).summary(labels=(x.index, y.index))
    first = lines.index("Typical rows of y, of a kind that is rarer in x:") + 1
    assert all(int(line) < 20 for line in lines[first : first + 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": (range(77), range(83))}, "77 rows for x, which has 80"),
        ({"labels": range(90)}, "all 170 in turn, not 90 entries"),
        ({"labels": "name"}, "not a str"),
        ({"labels": {"x": range(80)}}, "needs the keys 'x', 'y'"),
        ({"coordinates": np.zeros((170, 3))}, "two columns"),
        ({"coordinates": np.full((170, 2), np.nan)}, "missing or infinite"),
        ({"coordinates": np.full((170, 2), "a")}, "takes numbers"),
    ],
)
def test_labels_and_coordinates_must_fit_the_rows(cohort, options, message, tmp_path):
    with pytest.raises(ks.InputError, match=message):
        cohort.plot(**options)
    with pytest.raises(ks.InputError, match=message):
        cohort.report(tmp_path / "report.html", **options)
    assert not os.listdir(tmp_path)


def test_the_rows_of_a_gram_matrix_can_be_labelled():
    rows = normal(60, 3) + 4 * (np.arange(60) >= 45)[:, None]
    gram = np.exp(-((rows[:, None] - rows) ** 2).sum(axis=2) / 8)
    result = compare(gram[:30], gram[30:], kernel=ks.kernels.Precomputed(), series=False)
    assert "  far (15 of the first 15)" in result.summary(labels=["near"] * 45 + ["far"] * 15)


def test_a_large_sample_is_shown_by_a_bounded_excerpt():
    drawn = compare(normal(20_000), normal(50) + 1, kernel=ks.kernels.Linear())._excerpt()
    assert np.bincount(drawn.sample).tolist() == [3000, 50]


def test_users_text_stays_text(tmp_path):
    names = [
        "<script>alert(1)</script>",
        r"[red] $\nope^2$ \$",
        "體重\x1b[0m\U000f0000",
        "w" * 5000,
    ]
    x, y = (pd.DataFrame(normal(40, 4, seed=i) + 2 * i, columns=names) for i in (0, 1))
    result = compare(x, y, names=("_<b>$x^$", "{y}\n\ud800" + "long " * 200))
    assert " _<b>\\$x^\\$" in words(alone(result, "column"))
    page = Page(result, tmp_path)
    assert not page.tags & {"script", "b"}
    assert set(names[:2]) <= set(page.texts)
    assert "\x1b" not in "".join(page.texts)


def test_a_notebook_is_left_no_open_figure_to_show_again(shifted, monkeypatch):
    figure = shifted.plot()
    figure._repr_mimebundle_()
    assert pyplot.get_fignums()
    monkeypatch.setattr(canvas, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_mimebundle_()
    assert not pyplot.get_fignums()


def test_what_a_backend_sets_at_its_first_figure_is_kept(shifted, monkeypatch):
    def first_figure(make=pyplot.figure, **options):
        matplotlib.interactive(True)
        return make(**options)

    monkeypatch.setattr(pyplot, "figure", first_figure)
    with matplotlib.rc_context():
        shifted.plot()
        assert matplotlib.is_interactive()


def test_the_page_stands_alone_and_opens_no_figure(shifted, tmp_path):
    style = dict(matplotlib.rcParams)
    page = Page(shifted, tmp_path)
    assert {"x and y differ", "Changes in 1 of 4 columns:", "Views"} <= set(page.texts)
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"] * 4
    assert not pyplot.get_fignums()
    assert dict(matplotlib.rcParams) == style


def test_typical_rows_keep_their_numbers_when_others_are_dropped(tables, tmp_path):
    result = compare(*tables, missing="drop")
    texts, rows = Page(result, tmp_path).texts, result.typical(5).over_represented
    cells = [text for text in texts[texts.index("row") :] if text.strip()]
    assert cells[4:24:4] == [str(row) for row in rows]
    assert f"{tables[1]['grams'][rows[0]]:,.6g}" in cells[4:8]


def test_without_matplotlib_the_page_says_how_to_install_it(tmp_path):
    code = (
        "import sys; sys.modules['matplotlib'] = None; import kernscope as ks;"
        "result = ks.two_sample([1, 2, 3], [4, 5, 6]); result.report(sys.argv[1]); result.plot()"
    )
    run = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "r.html"], capture_output=True, text=True
    )
    assert 'pip install ".[plot]"' in run.stderr.splitlines()[-1]
    assert 'pip install ".[plot]"' in unescape((tmp_path / "r.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", ["absent/report.html", "", "x" * 300])
def test_an_unwritable_path_is_named(shifted, tmp_path, name):
    with pytest.raises(ks.InputError, match="Cannot write") as caught:
        shifted.report(tmp_path / name)
    assert repr(str(tmp_path / name)) in str(caught.value)
    assert not os.listdir(tmp_path)


def test_a_failure_leaves_the_old_file(shifted, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    shifted.report(tmp_path / "report.html")
    old = (tmp_path / "report.html").read_bytes()
    monkeypatch.setattr(canvas, "picture", interrupt)
    with pytest.raises(KeyboardInterrupt):
        shifted.report(tmp_path / "report.html")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [old]


def test_a_report_replaces_one_from_before_the_templates(shifted, tmp_path):
    start = '<!doctype html>\n<html lang="en">\n<body>\n<header class="accept"><p>kernscope: '
    (tmp_path / "report.html").write_text(start)
    assert "Method" in Page(shifted, tmp_path).texts


def test_printing_a_result_needs_neither_templates_nor_scikit_learn():
    code = (
        "import sys, kernscope as ks; repr(ks.two_sample(['a b', 'a c'] * 9, ['d', 'e b'] * 9));"
        "assert not {'jinja2', 'matplotlib', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_notebook_shows_users_text_as_text():
    x, y = (pd.DataFrame({"<i>\x1b": normal(40, seed=i) + 2 * i}) for i in (0, 1))
    result = compare(x, y)
    for html in (result._repr_html_(), result.columns()._repr_html_()):
        assert r"&lt;i&gt;\x1b" in html
        assert "<i>" not in html
