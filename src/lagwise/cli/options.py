"""Options that several commands share. A `Question` gives its own their words and defaults."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

import lagwise
from lagwise.cli import values
from lagwise.cli.values import comma_separated
from lagwise.engine.question import Question, as_list

FILES = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="CSV, xlsx, Parquet, netCDF. Several join.")
]
Command = Callable[..., None]
MethodName = Annotated[str, typer.Option(metavar="M", help="See `lagwise methods`.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Fixes every random choice.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting. Repeatable.")
]
OutFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the tables and report.html here.")
]
KeepRows = Annotated[
    bool, typer.Option("--keep-rows", help="With --out, also save what gives readings away.")
]
_COMPUTING = "Where to compute"
_OTHER_SPELLINGS = {"--controls": ["--control"], "--group": ["--groups"]}


def _reading(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Reading the files")


READ_OPTIONS = {
    "columns": Annotated[list[str] | None, _reading("Use only these series.", "A,B")],
    "time": Annotated[list[str] | None, _reading("The clock's column or columns, or none.", "COL")],
    "trial": Annotated[
        str | None, _reading("The column that names each trial; file; none.", "COL")
    ],
    "missing": Annotated[
        list[str] | None, _reading("A missing-value code, or none. Repeatable.", "CODE")
    ],
    "layout": Annotated[str | None, _reading("wide, long, or across (time in columns).", "L")],
    "resample": Annotated[str | None, _reading("Coarser steps: 6h, day, month:sum.", "STEP")],
    "sheet": Annotated[list[str] | None, _reading("A sheet or table. Repeatable.", "NAME")],
    "encoding": Annotated[str | None, _reading("Such as shift-jis.", "NAME")],
    "separator": Annotated[str | None, _reading("Between cells.", "CHAR")],
    "decimal": Annotated[str | None, _reading("The decimal mark: . or ,", "CHAR")],
    "date_order": Annotated[str | None, _reading("dmy, mdy or ymd.", "ORDER")],
    "categorical": Annotated[
        list[str] | None, _reading("Numbers that are codes of categories, or none.", "A,B")
    ],
    "logs": Annotated[list[str] | None, _reading("Take logarithms: sizes in per cent.", "A,B")],
    "axes": Annotated[str | None, _reading("An array's axes: trials,series,time.", "A,B")],
    "names": Annotated[list[str] | None, _reading("An array's series.", "A,B")],
    "rate": Annotated[float | None, _reading("An array's samples per second.", "HZ")],
}


def reading_keywords(given: dict[str, Any]) -> dict[str, Any]:
    """The values of READ_OPTIONS as typed, as keywords of `lagwise.read`."""
    lists = ("columns", "time", "categorical", "logs", "names")
    return given | {name: comma_separated(given[name]) or None for name in lists}


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Output = Annotated[
    Format, typer.Option("--format", metavar="F", help="table; or csv or json, for only the data.")
]


@dataclass(frozen=True)
class Flag:
    """How an option of a `Question` is typed. One whose `kind` is a list can be repeated."""

    name: str
    metavar: str
    kind: Any = list[str] | None
    parse: Callable[[Any], Any] = lambda value: value
    panel: str = "The question"


# The rest of a question (columns, time and trial) is among the reading options.
_FLAGS = {
    "targets": Flag("--target", "COL"),
    "controls": Flag("--controls", "A,B", parse=values.comma_separated),
    "where": Flag("--where", "COL=VALUE"),
    "groups": Flag("--group", "NAME=A,B", parse=values.parse_groups),
    "forbid": Flag("--forbid", "CAUSE,EFFECT", parse=values.parse_pairs),
    "require": Flag("--require", "CAUSE,EFFECT", parse=values.parse_pairs),
    "exogenous": Flag("--exogenous", "COL"),
    "population": Flag("--population", "", bool),
    "max_lag": Flag("--max-lag", "N", int | None),
    "alpha": Flag("--alpha", "A", float),
    "seed": Flag("--seed", "N", int),
    "adjust": Flag("--adjust", "A,B", str | None, values.parse_adjust),
    "jobs": Flag("--jobs", "N", int | None, panel=_COMPUTING),
    "cluster": Flag("--cluster", "ADDRESS", str | None, panel=_COMPUTING),
    "device": Flag("--device", "D", str, panel=_COMPUTING),
}


@dataclass(frozen=True)
class Reader:
    """The files of a command. Call it to read them, keeping every column that is asked about."""

    files: list[Path]
    question: Question

    def __call__(self, carry: Any = None, targets: Any = None) -> Any:
        keywords = self.question.reading(carry)
        keywords["targets"] = as_list(keywords["targets"]) + as_list(targets)
        return lagwise.read(*self.files, **keywords)


def asks_question(
    *, without: tuple[str, ...] = (), only: tuple[str, ...] = (), files: Any = FILES
) -> Callable[[Command], Command]:
    """Give a command the FILE arguments, the reading options and those of a `Question`.

    Its first two parameters receive a `Reader`, and the study's keywords.
    """
    asked = [name for name in only or _FLAGS if name not in without]

    def extend(command: Command) -> Command:
        own = list(inspect.signature(command).parameters.values())[2:]
        # An option of the command's own takes the place of a reading option with its name.
        how = {k: v for k, v in READ_OPTIONS.items() if k not in [one.name for one in own]}
        parameters = [
            _parameter("files", files),
            *(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in own),
            *(_question_parameter(name) for name in asked),
            *(_parameter(name, annotation, None) for name, annotation in how.items()),
        ]

        @wraps(command)
        def run(files: list[Path], **given: Any) -> None:
            reading = reading_keywords({name: given.pop(name) for name in how})
            options = {name: _FLAGS[name].parse(given.pop(name)) for name in asked}
            # Once the files are read, the panel holds `where`.
            question = Question(where=options.pop("where", None) or None, **reading, **options)
            command(Reader(files, question), options, **given)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return extend


def _parameter(name: str, annotation: Any, default: Any = inspect.Parameter.empty) -> Any:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _question_parameter(name: str) -> Any:
    flag, option = _FLAGS[name], next(one for one in fields(Question) if one.name == name)
    words = option.metadata["words"] + " Repeatable." * (flag.kind == list[str] | None)
    spellings = flag.name, *_OTHER_SPELLINGS.get(flag.name, ())
    typed = typer.Option(
        *spellings, metavar=flag.metavar or None, help=words, rich_help_panel=flag.panel
    )
    default = None if flag.kind == str | None else option.default
    return _parameter(name, Annotated[flag.kind, typed], default)
