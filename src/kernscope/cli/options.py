"""The options that the commands share, and their translation into the library's arguments."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from click import Choice, option

import kernscope as ks
from kernscope._runtime.extras import require
from kernscope.io.files import Format

if TYPE_CHECKING:
    from kernscope.kernels import Kernel

Options = dict[str, Any]

READING = ("format", "header", "sheet", "use_rep")
SHOWING = ("as_json", "report", "fail_on_reject")
_PASSED_ON = (
    *("null", "method", "n_resamples", "alpha", "missing", "series", "types"),
    *("rng", "workers", "device"),
)
_NEED_CODE = ("Custom", "Kernel", "Precomputed", "Radial")


def _writable(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    if path is None:
        return None
    if not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise click.BadParameter(f"the folder {path.parent.resolve()} is not writable.")
    from kernscope.results.report import require_report_path

    require_report_path(path)
    return path


def _types(
    context: click.Context, parameter: click.Parameter, given: Sequence[str]
) -> dict[str, str]:
    types: dict[str, str] = {}
    for text in given:
        column, sign, kind = text.rpartition("=")  # A column's name may hold the sign too.
        if not (sign and kind):
            raise click.BadParameter(f"{text!r} is not COLUMN=TYPE, such as zip=category.")
        if types.setdefault(column, kind) != kind:
            raise click.BadParameter(f"{column!r} is given two types.")
    return types


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda wrapped, add: add(wrapped), reversed(options), command)


output = together(
    option("--json", "as_json", is_flag=True, help="Print the result as JSON, and nothing else."),
    option(
        "--report",
        type=click.Path(dir_okay=False, writable=True, path_type=Path),
        callback=_writable,
        help="Write a self-contained HTML report. It replaces no file but an earlier report.",
    ),
    option(
        "--fail-on-reject",
        is_flag=True,
        help="Exit with status 1 if the test rejects, or if a sample lacks a column.",
    ),
    option("--seed", "rng", type=click.IntRange(0), metavar="N", help="Repeat a run exactly."),
)

testing = together(
    option(
        "--groups",
        multiple=True,
        metavar="A,B",
        help="The columns that give each row's subject. Whole subjects are exchanged.",
    ),
    option(
        "--strata",
        multiple=True,
        metavar="A,B",
        help="Compare rows only where these columns agree, such as within a site or a patient.",
    ),
    option(
        "--type",
        "types",
        multiple=True,
        callback=_types,
        metavar="COLUMN=TYPE",
        help="What a column is: number, category, text, time, subject or ignore. Or how it is "
        "spelt: decimal-point, decimal-comma, day-first or month-first. Repeatable.  "
        "[default: detected]",
    ),
    option(
        "--series/--no-series",
        default=None,
        help="Whether the rows are a time series.  [default: detected]",
    ),
    option(
        "--missing",
        type=Choice(["keep", "raise", "drop"]),
        help="What to do with blanks.  [default: keep in tables, raise in arrays]",
    ),
    option("--alpha", type=float, help="The level of the test.  [default: 0.05]"),
    option("--n-resamples", type=int, help="How many permutations to draw.  [default: 1999]"),
    option(
        "--kernel",
        multiple=True,
        metavar="NAME",
        help="Such as gaussian, energy or matern:nu=2.5. Repeat it to adapt over several.  "
        "[default: adapt over many views and scales]",
    ),
    option(
        "--bandwidth",
        multiple=True,
        metavar="VALUE",
        help="A number, median, rate or cv; repeatable. Without --kernel it implies gaussian.",
    ),
    option("--biased", is_flag=True, help="Use the biased estimate as the statistic."),
    option(
        "--null",
        type=Choice(["permutation", "spectrum", "gamma", "normal"]),
        help="How the p-value is found.  [default: permutation]",
    ),
    option(
        "--method",
        type=Choice(["auto", "exact", "approximate", "linear"]),
        help="Every pair of rows, or a faster statistic.  [default: auto]",
    ),
    option("--workers", type=int, help="How many threads to use.  [default: all cores]"),
    option("--device", metavar="NAME", help="A PyTorch device, such as cuda."),
    option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
)

adjusting = together(
    option(
        "--given",
        multiple=True,
        metavar="A,B",
        help="Covariates to allow for, of any type, such as age,sex. The p-value is then "
        "approximate.",
    ),
    option(
        "--weights",
        metavar="COLUMN",
        help="Each row's survey or importance weight; a file that lacks the column has equal ones. "
        "The p-value is then approximate.",
    ),
)

reading = together(
    option(
        "--format",
        type=Choice(get_args(Format)),
        help="How to read the files.  [default: by their endings]",
    ),
    option(
        "--encoding",
        multiple=True,
        metavar="NAME",
        help="Such as cp1251; once for all the files, or once for each.  "
        "[default: UTF-8, UTF-16 or Windows-1252]",
    ),
    option(
        "--header/--no-header",
        default=None,
        help="Whether the first row names the columns; if not, they are column0, column1 and so "
        "on.  [default: detected]",
    ),
    option("--sheet", metavar="NAME", help="The sheet of a workbook to read."),
    option(
        "--use-rep",
        metavar="KEY",
        help="The entry of an .h5ad file's obsm or layers to test, such as X_pca.  [default: X]",
    ),
)


def picked(options: Options, names: Sequence[str]) -> Options:
    return {name: options[name] for name in names}


@contextmanager
def arguments(options: Options) -> Iterator[Options]:
    """The library's arguments for the options that were given, so that its defaults apply."""
    given = {name: options[name] for name in _PASSED_ON if options[name] is not None}
    if options["biased"]:
        given["unbiased"] = False
    if (kernel := kernels(options["kernel"], options["bandwidth"])) is not None:
        given["kernel"] = kernel
    if options["scheduler"] is None:
        yield given
        return
    try:
        client = require("distributed", "dask").Client(options["scheduler"], timeout=10)
    except ValueError as error:
        raise click.UsageError(f"--scheduler: {error}") from error
    with client:
        yield given | {"client": client}


def kernels(names: Sequence[str], bandwidths: Sequence[str]) -> Kernel | list[Kernel] | None:
    """None, one kernel, or a list with every named kernel at every bandwidth."""
    made = []
    used = False
    for text in names or (["gaussian"] if bandwidths else []):
        name, _, rest = text.partition(":")
        make = _kernel_named(name)
        pairs = (pair.partition("=") for pair in rest.split(",") if pair)
        settings = {key.strip(): _value(value) for key, _, value in pairs}
        accepted = list(inspect.signature(make).parameters)
        if unknown := settings.keys() - accepted:
            raise click.UsageError(
                f"Kernel {name} has no setting {min(unknown)!r}; it has "
                f"{', '.join(accepted) or 'none'}."
            )
        if bandwidths and "bandwidth" in accepted:
            used = True
            made += [make(**settings | {"bandwidth": _value(value)}) for value in bandwidths]
        else:
            made.append(make(**settings))
    if bandwidths and not used:
        raise click.UsageError(f"--bandwidth does not apply to {' or '.join(names)}.")
    return made if len(made) > 1 else next(iter(made), None)


def _kernel_named(name: str) -> Callable[..., Kernel]:
    known = [kernel for kernel in ks.kernels.__all__ if kernel not in _NEED_CODE]
    for kernel in known:
        if kernel.lower() == name.lower().replace("-", "").replace("_", ""):
            return getattr(ks.kernels, kernel)
    raise click.UsageError(f"There is no kernel {name!r}. Choose from {', '.join(known)}.")


def _value(text: str) -> float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)
