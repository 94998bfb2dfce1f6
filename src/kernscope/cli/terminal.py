"""What the user sees: results, warnings, one-line errors and the exit status."""

from __future__ import annotations

import json
import os
import re
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import kernscope as ks
from kernscope.cli.flags import with_flags
from kernscope.explain.table import printable
from kernscope.results.findings.finding import MOST_NAMED
from kernscope.results.summary import NOTE_MARKS

if TYPE_CHECKING:
    from kernscope.results.result import Result

REJECTED, BAD_INPUT, FAULT, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 130, 141

_TOP_COLUMNS = 12
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def say(text: str, *, err: bool = False) -> None:
    """Print text that may hold the user's own, which must not steer the terminal."""
    if (stream := sys.stderr if err else sys.stdout) is None:
        return
    text = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    try:
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)
    except BrokenPipeError:
        # The reader has seen enough, as head does. The status must still give the verdict.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def remark(label: str, message: object, own: Sequence[str] = ()) -> None:
    say(f"{label}: {' '.join(with_flags(str(message), own).split())}", err=True)


def present(
    result: Result,
    *,
    as_json: bool,
    report: Path | None,
    fail_on_reject: bool,
    labels: Any = None,
    coordinates: Any = None,
) -> int:
    """Show a result, and return the exit status."""
    if report is not None:
        result.report(report, labels=labels, coordinates=coordinates)
    if as_json:
        say(json.dumps(result.to_dict(), indent=2))
    else:
        _print(result, labels)
    return REJECTED if fail_on_reject and (result.reject or result.unshared_columns) else 0


def _print(result: Result, labels: Any) -> None:
    columns = result._leading_columns(_TOP_COLUMNS) if result.reject else ()
    for line in map(printable, result.summary(labels=labels)):
        if not line and len(columns) > MOST_NAMED:  # the findings end here
            say(f"\n{columns}")
        # Only the notes give advice. The findings quote levels and names bare.
        say(with_flags(line, result.names) if line.startswith(NOTE_MARKS) else line)


class Program(click.Group):
    """Bad input ends in one line and status 2; status 1 always means that the samples differ."""

    def main(self, args: Sequence[str] | None = None, *more: Any, **options: Any) -> Any:
        options["standalone_mode"] = False
        typed = list(sys.argv[1:] if args is None else args)
        own = [*typed, *map(os.path.basename, typed)]
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: remark("Warning", message, own)
            try:
                status: Any = super().main(args, *more, **options)
            except click.exceptions.NoArgsIsHelpError as error:
                say(error.format_message(), err=True)
                status = BAD_INPUT
            except click.ClickException as error:
                remark("Error", error.format_message(), own)
                status = BAD_INPUT
            except (ks.InputError, ImportError, OSError, MemoryError) as error:
                remark("Error", str(error) or "There is not enough memory.", own)
                status = BAD_INPUT
            except (click.Abort, KeyboardInterrupt):
                status = INTERRUPTED
            except SystemExit as stop:
                # click exits with 1 when the pipe that takes its help is closed.
                status = PIPE_CLOSED if stop.code == REJECTED else stop.code
            except Exception:
                say(traceback.format_exc().rstrip(), err=True)
                status = FAULT
        sys.exit(status)
