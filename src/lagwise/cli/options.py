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
from lagwise.cli.reading import FILES, READ_OPTIONS, reading_keywords
from lagwise.engine.question import Question, as_list

Command = Callable[..., None]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


MethodName = Annotated[str, typer.Option(metavar="M", help="See `lagwise methods`.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Fixes every random choice.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting. Repeatable.")
]
Output = Annotated[
    Format, typer.Option("--format", metavar="F", help="table; or csv or json, for only the data.")
]
OutFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the tables and report.html here.")
]


@dataclass(frozen=True)
class Flag:
    """How an option of a `Question` is typed. One whose `kind` is a list can be repeated."""

    name: str
    metavar: str
    kind: Any = list[str] | None
    parse: Callable[[Any], Any] = lambda value: value
    panel: str = "The question"


_COMPUTING = "Where to compute"
# The rest of a question (columns, time and trial) is among the reading options.
_FLAGS = {
    "targets": Flag("--target", "COL"),
    "controls": Flag("--controls", "A,B", parse=values.comma_separated),
    "where": Flag("--where", "COL=VALUE"),
    "groups": Flag("--group", "NAME=A,B", parse=values.parse_groups),
    "forbid": Flag("--forbid", "CAUSE,EFFECT", parse=values.parse_forbidden),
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
_OTHER_SPELLINGS = {"--controls": ["--control"], "--group": ["--groups"]}


@dataclass(frozen=True)
class Reader:
    """The files of a command. Call it to read them, keeping every column that is asked about."""

    files: list[Path]
    question: Question
    reading: dict[str, Any]

    def __call__(self, carry: Any = None, targets: Any = None) -> Any:
        keywords = self.question.reading(carry)
        keywords["targets"] = as_list(keywords["targets"]) + as_list(targets)
        return lagwise.read(*self.files, **keywords, **self.reading)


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
            naming = {name: reading.pop(name) for name in ("columns", "time", "trial")}
            # Once the files are read, the panel holds `where`.
            question = Question(where=options.pop("where", None) or None, **naming, **options)
            command(Reader(files, question, reading), options, **given)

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
