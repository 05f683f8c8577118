"""The `veneer` command. Each command imports what it needs when it runs, so that help and errors come at once."""

import io
import os
import sqlite3
import sys

import typer

from line_service.cli import commissioning, learning, line, models, pictures, records, stock
from line_service.cli.common import group, tune_process

app = group("Inspects veneer sheets, grades them, and plans the patches that raise their grade.")
for commands in line, pictures, commissioning, records, learning:
    app.add_typer(commands.app)
app.add_typer(stock.app, name="stock")
app.add_typer(models.app, name="models")

_EXTRAS = dict.fromkeys(["asyncua", "cryptography", "ezdxf"], "links")


def main() -> None:
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no reason to fail
    try:
        sys.exit(app(prog_name="veneer", standalone_mode=False))
    except BrokenPipeError:  # as when piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    except typer.Abort:
        sys.exit(130)
    except ModuleNotFoundError as error:
        cause = f"this needs {error.name}: pip install 'veneer-line[{_EXTRAS.get(error.name or '', 'train')}]'"
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except (ValueError, sqlite3.Error) as error:
        cause = _cause(error)
    except Exception as error:
        if not hasattr(error, "format_message"):  # a mistake on the command line; Typer does not export its class
            raise
        cause = error.format_message()
        if "Usage:" in cause:
            print(cause)
            return
    print(f"veneer: {' '.join(cause.split())}", file=sys.stderr)
    sys.exit(2)


def _cause(error: Exception) -> str:
    from pydantic import ValidationError

    from configs import explain

    return explain(error) if isinstance(error, ValidationError) else str(error)
