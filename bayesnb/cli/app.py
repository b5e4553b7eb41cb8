"""The commands and their flags."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bayesnb.cli import terminal
from bayesnb.cli.options import AsJson, FileOptions, Fitting, Folds, Modelling, Source, given, pairs, with_groups
from bayesnb.errors import InputError

app = typer.Typer(
    help="Naive Bayes that says how sure it is. To see it work: bayesnb compare titanic",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.command()
@with_groups
def compare(
    source: Source,
    *,
    modelling: Modelling,
    method: Annotated[
        list[str] | None,
        Option("--method", metavar="NAME", help="Only this: mle, map, exact, nuts, svi or calibrated. Repeatable."),
    ] = None,
    folds: Folds,
    reading: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Score the methods side by side on held-out rows."""
    from bayesnb.cli import comparing, inputs

    config = inputs.configure(source, modelling, reading, evaluation=folds.settings() | given(methods=method))
    comparing.run(config, as_json=as_json)


@app.command()
@with_groups
def fit(
    source: Source,
    *,
    out: Annotated[Path, Option("--out", metavar="FILE", help="The model file to write, such as titanic.bnb.")],
    fitting: Fitting,
    modelling: Modelling,
    reading: FileOptions,
    scheduler: Annotated[
        str | None, Option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, for a folder of Parquet files.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a model and save it."""
    from bayesnb.cli import inputs, training

    config = inputs.configure(source, modelling, reading, model=fitting.settings())
    inputs.check_output(out, source, modelling.config, config.data.path)
    training.run(config, out, scheduler, as_json=as_json)


@app.command()
@with_groups
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` wrote.")],
    source: Source,
    *,
    out: Annotated[Path | None, Option("--out", metavar="FILE", help="Write here, not to standard output.")] = None,
    carried: Annotated[
        list[str] | None, Option("--id", metavar="COLUMN", help="Copy a column to the output. Repeatable.")
    ] = None,
    interval: Annotated[
        float | None, Option("--interval", metavar="P", help="Add credible intervals of this probability, such as 0.9.")
    ] = None,
    cost: Annotated[
        list[str] | None,
        Option("--cost", metavar="LABEL=COST", help="What it costs to miss this label. Others cost 1. Repeatable."),
    ] = None,
    action: Annotated[
        list[str] | None,
        Option("--action", metavar="NAME=COST", help="A further choice, such as refer=0.2, with its cost. Repeatable."),
    ] = None,
    reading: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Write each row's label and class probabilities as CSV."""
    from bayesnb.cli import inputs, predicting

    data = inputs.locate(source).overridden(data=reading.settings()).data
    if out is not None:
        inputs.check_output(out, source, model, data.path)
    costs, actions = pairs("--cost", "ham=10", cost), pairs("--action", "refer=0.2", action)
    predicting.write(predicting.predict(model, data, carried or [], interval, costs, actions), out, as_json=as_json)


@app.command()
@with_groups
def evaluate(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` wrote.")],
    source: Source,
    *,
    target: Annotated[
        str | None,
        Option("--target", metavar="COLUMN", help="The true labels. By default, the column that holds them."),
    ] = None,
    weight: Annotated[str | None, Option("--weight", metavar="COLUMN", help="A column of weights.")] = None,
    weights: Annotated[
        str | None, Option("--weights", metavar="KIND", help="Whether the weights are counts or sampling.")
    ] = None,
    reading: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Score a saved model on labelled rows."""
    from bayesnb.cli import evaluating, inputs

    settings = reading.settings() | given(target=target, weight=weight, weights=weights)
    evaluating.run(model, inputs.locate(source).overridden(data=settings).data, as_json=as_json)


@app.command()
@with_groups
def report(
    source: Source,
    *,
    out: Annotated[Path, Option("--out", metavar="FILE", help="The page to write.")] = Path("report.html"),
    fitting: Fitting,
    modelling: Modelling,
    folds: Folds,
    reading: FileOptions,
) -> None:
    """Write the whole analysis as one HTML page."""
    from bayesnb.cli import inputs, reporting

    config = inputs.configure(source, modelling, reading, model=fitting.settings(), evaluation=folds.settings())
    inputs.check_output(out, source, modelling.config, config.data.path)
    reporting.run(config, out)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if arguments is None:
        # The process is ours, and most of a short run is imports, whose objects are never garbage.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        arguments = sys.argv[1:]
    try:
        with terminal.notices():
            status = app(arguments or ["--help"], prog_name="bayesnb", standalone_mode=False)
            sys.stdout.flush()
            return status or 0
    except InputError as error:
        return terminal.fail(str(error), 1)
    except typer.TyperException as error:
        return terminal.fail(f"{error.format_message().removesuffix('.')} (see --help)", 2)
    except MemoryError:
        return terminal.fail("The memory ran out. Use fewer rows, columns or draws.", 1)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python must not try to flush to it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return terminal.fail(f"{error}. Check the paths, and that the disk has room.", 1)
