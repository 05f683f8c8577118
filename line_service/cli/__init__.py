"""The `veneer` command. Each command imports what it needs when it runs, so that help and errors come at once."""

import io
import os
import sys
from typing import Annotated

import typer

import line_service
from line_service.cli import commissioning, learning, line, models, pictures, records, stock
from line_service.cli.common import group
from line_service.runtime.tuning import tune_process

app = group("Inspects veneer sheets, grades them, and plans the patches that raise their grade.")
for commands in line, pictures, commissioning, records, learning:
    app.add_typer(commands.app)
app.add_typer(stock.app, name="stock")
app.add_typer(models.app, name="models")

_LINKS_EXTRA = "asyncua", "cryptography", "ezdxf"


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"veneer {line_service.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no reason to fail
    try:
        sys.exit(app(prog_name="veneer", standalone_mode=False))
    except BrokenPipeError:  # as when piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except typer.Abort:
        sys.exit(130)
    except Exception as error:
        cause = _cause(error)
        if cause is None:
            raise
        if "Usage:" in cause:  # a group with no command gives its help this way
            print(cause)
            return
        print(f"veneer: {' '.join(cause.split())}", file=sys.stderr)
        sys.exit(2)


def _cause(error: Exception) -> str | None:
    """What a person can do something about. None for a bug, which keeps its traceback."""
    if hasattr(error, "format_message"):  # a mistake on the command line; Typer does not export its class
        return str(error.format_message())
    if isinstance(error, ModuleNotFoundError):
        extra = "links" if error.name in _LINKS_EXTRA else "train"
        return f"this needs {error.name}: pip install 'veneer-line[{extra}]'"
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    from configs import UserError
    from line_service.store.database import is_outside_cause

    return str(error) if isinstance(error, UserError) or is_outside_cause(error) else None
