"""What the user sees: results, warnings, one-line errors and the exit status."""

import json
import re
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any

import click

import kernscope as ks

REJECTED, BAD_INPUT, FAULT, INTERRUPTED = 1, 2, 3, 130

_NAMED_IN_VERDICT = 3
_TOP_COLUMNS = 12
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_KEYWORD = re.compile(
    r"\b(missing|null|method|device|series|paired|n_resamples|alpha|groups|strata|encoding|sheet)="
    r"""(?:["']([\w-]+)["']|(\w+(?:\.\d+)?))?"""
)


def say(text: str, *, err: bool = False) -> None:
    """Print text that may hold the user's own, which must not steer the terminal."""
    text = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)


def remark(label: str, message: object) -> None:
    say(f"{label}: {' '.join(with_flags(str(message)).split())}", err=True)


def with_flags(text: str) -> str:
    """The library's advice, such as missing="drop", as it is typed here."""

    def flag(found: re.Match[str]) -> str:
        name, value = found[1].replace("_", "-"), found[2] or found[3]
        return {"True": f"--{name}", "False": f"--no-{name}", None: f"--{name}"}.get(
            value, f"--{name} {value}"
        )

    return _KEYWORD.sub(flag, text)


def present(result: Any, *, as_json: bool, report: Path | None, fail_on_reject: bool) -> int:
    """Show a result, and return the exit status."""
    if report is not None:
        result.report(report)
    if as_json:
        click.echo(json.dumps(result.to_dict(), indent=2))
    else:
        say(with_flags(str(result)))
        columns = result.columns() if result.reject and hasattr(result, "columns") else ()
        if (found := sum(row.pvalue <= result.alpha for row in columns)) > _NAMED_IN_VERDICT:
            say(f"\n{columns[: min(found, _TOP_COLUMNS)]}")
    return REJECTED if fail_on_reject and result.reject else 0


class Program(click.Group):
    """Bad input ends in one line and status 2; status 1 always means a rejection."""

    def main(self, *args: Any, **options: Any) -> Any:
        options["standalone_mode"] = False
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: remark("Warning", message)
            try:
                status: Any = super().main(*args, **options)
            except click.exceptions.NoArgsIsHelpError as error:
                error.show()
                status = BAD_INPUT
            except click.ClickException as error:
                remark("Error", error.format_message())
                status = BAD_INPUT
            except (ks.InputError, ImportError, OSError, MemoryError) as error:
                remark("Error", str(error) or "There is not enough memory.")
                status = BAD_INPUT
            except click.Abort:
                status = INTERRUPTED
            except Exception:
                traceback.print_exc()
                status = FAULT
        sys.exit(status)
