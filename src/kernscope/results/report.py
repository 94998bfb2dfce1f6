"""One self-contained HTML page for a result. All of its text passes through `_text`."""

from __future__ import annotations

import os
import re
from base64 import b64encode
from html import escape
from importlib import resources

import numpy as np

from kernscope import __version__
from kernscope._runtime.saving import require_replaceable, save
from kernscope.explain.table import SHOWN_ROWS, html_table, printable, shown
from kernscope.results.excerpt import Excerpt, are_images, column_title, excerpt
from kernscope.results.independence import IndependenceResult
from kernscope.results.result import Result, listed
from kernscope.results.samples import KSampleResult, TwoSampleResult

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{verdict}</title>
<style>{style}</style>
</head>
<body>
<header class="{outcome}"><p>kernscope: {test}</p><h1>{verdict}</h1><p>{pvalue}</p></header>
<main>
{sections}
</main>
</body>
</html>
"""
_REPORT = re.compile(rb'<!doctype html>.*<body>\s*<header class="\w+"><p>kernscope: ', re.DOTALL)
"""How every report begins, in every version."""
_ADJUSTED = "Each p-value allows for all the {} having been tested."
_TYPICAL_ROWS = 5


def write_report(result: Result, path: str | os.PathLike[str]) -> None:
    require_report_path(path)
    save(path, _page(result).encode())


def require_report_path(path: str | os.PathLike[str]) -> None:
    """A report may replace an earlier report, and no other file."""
    require_replaceable(path, "a kernscope report", lambda start: bool(_REPORT.match(start)))


def _page(result: Result) -> str:
    verdict, _, pvalue = result.headline().removesuffix(").").rpartition(" (")
    sections = {
        "Findings": _findings(result),
        "The evidence": _figures(result),
        "Columns": _columns(result),
        "Pairs": _pairs(result),
        "Typical rows": _typical(result),
        "Views": _views(result),
        "Notes": _notes(result),
        "To repeat this run": _repeat(result),
    }
    return _PAGE.format(
        verdict=_text(verdict),
        pvalue=_text(pvalue),
        outcome="reject" if result.reject else "accept",
        test=_text(result.test.replace("_", "-") + " test"),
        style=resources.files(__package__).joinpath("report.css").read_text(encoding="utf-8"),
        sections="\n".join(
            f"<section><h2>{title}</h2>{body}</section>" for title, body in sections.items() if body
        ),
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _hint(text: str) -> str:
    return f'<p class="hint">{_text(text)}</p>'


def _scrolling(table: str) -> str:
    return f'<div class="scroll">{table}</div>'


def _findings(result: Result) -> str:
    # The method and the notes, which end the summary, have sections of their own.
    lines = result.summary()[1 : -1 - len(result.notes)]
    if not result.reject:
        lines.append("This does not show that there is no effect: a small one can go unseen.")
    kinds = (' class="detail"' if line.startswith(" ") else "" for line in lines)
    body = "".join(f"<p{kind}>{_text(line)}</p>" for kind, line in zip(kinds, lines, strict=True))
    return f'<div class="findings">{body}</div>'


def _figures(result: Result) -> str:
    try:
        from kernscope.results.plots import pictures
    except ImportError as error:
        return _hint(f"The figures are left out. {error}")
    images = (
        f'<img alt="{_text(title)}" src="data:image/png;base64,{b64encode(png).decode()}">'
        for title, png in pictures(result)
    )
    return f'<div class="panels">{"".join(images)}</div>'


def _columns(result: Result) -> str:
    if not isinstance(result, KSampleResult | IndependenceResult) or not result.has_columns:
        return ""
    rows = result.columns()
    count = sum(row.pvalue <= result.alpha for row in rows)
    hint = f"Significant: {count:,} of {len(rows):,}. {_ADJUSTED.format('columns')}"
    return _hint(hint) + _scrolling(rows.html(int(np.clip(count, 5, SHOWN_ROWS))))


def _pairs(result: Result) -> str:
    if not isinstance(result, KSampleResult) or not result.has_pairs:
        return ""
    return _hint(_ADJUSTED.format("pairs")) + _scrolling(result.pairs().html())


def _typical(result: Result) -> str:
    if not isinstance(result, TwoSampleResult) or not (result.reject and result.has_columns):
        return ""
    drawn = excerpt(result)
    among = "" if drawn.is_whole else f", among {len(drawn.rows):,} drawn at random"
    body = _hint(f"The rows that most show the difference{among}. Rows are numbered from 0.")
    for sample, word in ((1, "Over"), (0, "Under")):
        places = drawn.typical(sample, _TYPICAL_ROWS)
        columns = [("row", [str(drawn.given_row(place)) for place in places])]
        if texts := drawn.texts(places):
            columns.append(("text", [t if len(t) <= 300 else f"{t[:300]}…" for t in texts]))
        elif not are_images(drawn):
            columns += [_cells(drawn, row.index, places) for row in result.columns()[:4]]
        columns.append(("witness", [shown(value) for value in drawn.witness[places].tolist()]))
        head, cells = zip(*columns, strict=True)
        title = f"{word}-represented in {result.names[1]} (rows of {result.names[sample]})"
        table = html_table([head, *zip(*cells, strict=True)])
        body += f"<h3>{_text(title)}</h3>{_scrolling(table)}"
    return body


def _cells(drawn: Excerpt, index: int, places: np.ndarray) -> tuple[str, list[str]]:
    return column_title(drawn.data.pooled, index), drawn.spelled(index, places)


def _views(result: Result) -> str:
    if len(result.views) < 2:
        return ""
    hint = (
        "A view is one way to look at the data, and its score is in standard deviations of its "
        f"null. Those that add most to the verdict come first. {_ADJUSTED.format('views')}"
    )
    return _hint(hint) + _scrolling(result.views.html())


def _notes(result: Result) -> str:
    items = "".join(f"<li>{_text(note)}</li>" for note in result.notes)
    return items and f"<ul>{items}</ul>"


def _repeat(result: Result) -> str:
    seed, sizes = result.seed, zip(result.names, result.sizes, strict=False)
    count = len(result.views)
    null = f", {result.n_resamples:,} resamples of {result.design}" if result.n_resamples else ""
    settings = [
        ("setting", "value"),
        ("rows", listed([f"{size:,} in {name}" for name, size in sizes], SHOWN_ROWS)),
        ("kernel", repr(result.kernel)) if count == 1 else ("views", str(count)),
        ("method", result.method),
        ("null", result.null + null),
        ("versions", f"kernscope {__version__}, NumPy {np.__version__}"),
    ]
    has_command = isinstance(result, KSampleResult | IndependenceResult)
    flag = f" (on the command line, <code>--seed {seed}</code>)" if has_command else ""
    return (
        f"<p>Call <code>kernscope.{result.test}</code> with the same data and options, and "
        f"<code>rng={seed}</code>{flag}.</p>" + _scrolling(html_table(settings))
    )
