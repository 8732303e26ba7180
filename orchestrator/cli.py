"""The command line: arguments in, text and an exit status out."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from orchestrator import api
from orchestrator.report import formats, terminal
from workers.errors import InputError

app = typer.Typer(
    help="Measure how far a visual object tracker can be misled.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="A YAML job file.")]
StoreOption = Annotated[str | None, typer.Option(help="Use this store instead of the job's.")]
WorkersOption = Annotated[int | None, typer.Option(help="Default: every GPU, else every core.")]


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


@app.command()
def run(
    job: JobFile,
    store: StoreOption = None,
    workers: WorkersOption = None,
    address: Annotated[str | None, typer.Option(help="Join this Ray cluster.")] = None,
) -> None:
    """Run a job, or resume it, and print its scores."""
    _run_and_print(job, store, workers, address)


@app.command()
def demo(
    store: Annotated[str, typer.Option(help="Where the results go.")] = "results/quickstart",
    workers: WorkersOption = None,
) -> None:
    """Run the quickstart: both papers' attacks, with nothing to download."""
    _run_and_print(api.quickstart_job(), store, workers, None)


@app.command()
def check(job: JobFile, store: StoreOption = None) -> None:
    """Validate a job, its weights and its data; print the plan and what is done."""
    print(terminal.describe_plan(api.check(job, store=store)))


@app.command()
def query(
    store: Annotated[str, typer.Argument(metavar="STORE")],
    sql: Annotated[str, typer.Argument(metavar="SQL")],
    output_format: Annotated[Format, typer.Option("--format")] = Format.TABLE,
) -> None:
    """Answer SQL over the views frames, runs, scores and training."""
    writers = {"table": formats.write_table, "csv": formats.write_csv, "json": formats.write_json}
    writers[output_format](api.query(store, sql), sys.stdout)


@app.command("list")
def list_available() -> None:
    """List the trackers, datasets and attacks, with their settings."""
    print(terminal.describe_catalogue(api.available()))


def _run_and_print(job: Path, store: str | None, workers: int | None, address: str | None) -> None:
    try:
        results = api.run(job, store=store, workers=workers, address=address)
    except KeyboardInterrupt:
        print("\nStopped. Finished units are kept; the same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(terminal.describe_scores(results))
    if not results.ok:
        print(terminal.describe_failures(results), file=sys.stderr)
        raise typer.Exit(1)


def main() -> None:
    try:
        app(prog_name="trackstress")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
