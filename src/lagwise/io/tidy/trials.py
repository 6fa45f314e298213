"""Which rows belong together: trials, and the labels that tell repeated times apart."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lagwise import limits
from lagwise.arrays import Array, Bools, Ints
from lagwise.errors import DataError
from lagwise.io.names import plain, quoted, series_of
from lagwise.io.options import BY_FILE, NONE, Options
from lagwise.io.panel import Label
from lagwise.io.table import Cells, RawTable, Text, is_empty, is_whole, restarts, spelled

_SUFFIX = r"( ?(id|no|nr|num|number|idx|index|name|code))?"
_TRIAL = re.compile(
    r"(trial|subject|subj|participant|patient|session|run|replicate|replication|rep|episode|epoch"
    rf"|recording|sweep|experiment|reali[sz]ation|trajectory){_SUFFIX}"
)
_UNIT = re.compile(
    r"(id|unit|entity|group|firm|company|country|state|region|city|site|station|store|device"
    rf"|machine|person|individual|animal|mouse|rat|host|ticker|batch|block|panel){_SUFFIX}"
)
_STATE = re.compile(
    r"(?i)on|off|yes|no|y|n|open(ed)?|closed?|shut|up|down|low|mid|medium|high|before|during|after"
    r"|pre|post|(in)?active|(en|dis)abled|idle|busy|running|stopped|ok|normal|fault|alarm"
)
ROW_NAME = re.compile(r"|no|nr|id|idx|index|row( ?(id|no|names?|number))?|obs|unnamed \d+|column 1")


@dataclass(frozen=True)
class Groups:
    """A code for each row, numbered in order of first appearance, and the columns that gave it."""

    codes: Ints
    labels: tuple[Label, ...] = ()

    @classmethod
    def of(cls, table: RawTable) -> "Groups":
        """One group, or one for each frame of a list."""
        return cls(np.zeros(len(table), np.int64) if table.parts is None else table.parts)

    def split(self, table: RawTable, *labels: Label) -> "Groups":
        codes = self.codes
        for label in labels:
            codes = _paired(codes, table.columns[label])
        return Groups(codes, (*self.labels, *labels))

    def at(self, times: Array) -> "Groups":
        """A group for each time of each group."""
        return Groups(_paired(self.codes, times))

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def runs(self) -> int:
        return 1 + int(np.count_nonzero(np.diff(self.codes)))

    @property
    def in_blocks(self) -> bool:
        return self.runs == self.count

    def names(self, table: RawTable) -> tuple[str, ...]:
        firsts = first_rows(self.codes)
        parts = [[spelled(table.columns[label], row) for row in firsts] for label in self.labels]
        if table.parts is not None:
            parts.insert(0, [str(part) for part in table.parts[firsts]])
        names = tuple(".".join(words) for words in zip(*parts, strict=True))
        return names if len(set(names)) == len(names) else tuple(map(str, range(len(names))))


def first_rows(codes: Ints) -> Ints:
    """Where each code first occurs, for codes that are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def declared_trials(table: RawTable, options: Options) -> Groups:
    """The trials that the user named, that came as a list, or that a column's name announces."""
    groups = Groups(pd.factorize(Groups.of(table).codes)[0])
    if options.trial in (NONE, BY_FILE) and options.trial[0] not in table.columns:
        return groups
    named = [table.label(name, "trial column") for name in options.trial]
    named = list(dict.fromkeys([*named, *table.trials]))
    for label in named or _possible_labels(table, options, _TRIAL):
        finer = groups.split(table, label)
        certain = label in named or re.fullmatch("trial" + _SUFFIX, plain(label))
        if not (label in named or finer.count <= len(table) / 2):
            continue  # a row for each trial: it numbers the rows
        if certain or (groups.count < finer.count and finer.in_blocks):
            _require_labels(table, label)
            groups = finer
    return groups


def unclocked_trials(table: RawTable, groups: Groups, options: Options) -> Groups:
    """With no clock, a label that comes in blocks marks trials, and so does each later block."""
    if not groups.labels and not options.trial:
        for label in _possible_labels(table, options):
            cells = table.columns[label]
            if options.carries(label) and not _UNIT.fullmatch(plain(label)):
                continue
            numbers_rows = ROW_NAME.fullmatch(plain(label)) and groups.count == 1
            if numbers_rows and is_whole(cells) and (blocks := restarts(cells)) is not None:
                return Groups(blocks, (label,))
            if is_empty(cells).any() or _is_state(label, cells) or not _names_groups(table, label):
                continue
            finer = groups.split(table, label)
            if (
                groups.count < finer.count
                and finer.in_blocks
                and np.bincount(finer.codes).min() >= 5
            ):
                return finer
    if groups.count < groups.runs <= len(table) / 5:
        return Groups(np.cumsum(np.diff(groups.codes, prepend=0) != 0), groups.labels)
    return groups


def joint_labels(
    table: RawTable, groups: Groups, times: Array, taken: Sequence[Label], options: Options
) -> tuple[Label, ...]:
    """Labels that only together tell repeated times apart, such as animal and condition."""
    labels = [
        label
        for label in _possible_labels(table, options)
        if label not in taken and (options.carries(label) or _names_groups(table, label))
    ]
    # Parting a few repeats proves nothing: any column of words does that by chance.
    labels = needed_labels(table, groups.at(times), labels, slack=0.1)
    joint = groups.split(table, *labels)
    apart = 5 * joint.count <= len(table) and not repeated(joint.codes, times).any()
    return tuple(labels) if apart and len(labels) > 1 else ()


def needed_labels(
    table: RawTable, groups: Groups, labels: list[Label], slack: float = 0
) -> list[Label]:
    """The fewest labels that tell the rows of each group apart about as well as all of them do."""
    enough = (1 - slack) * groups.split(table, *labels).count
    for label in sorted(labels, key=lambda one: _codes(table.columns[one]).max())[::-1]:
        rest = [one for one in labels if one != label]
        labels = rest if groups.split(table, *rest).count >= enough else labels
    return labels


def repeated(codes: Ints, times: Array) -> Bools:
    """The rows whose time came earlier in the same group."""
    if np.all((times[1:] > times[:-1]) | (codes[1:] > codes[:-1])) and np.all(np.diff(codes) >= 0):
        return np.zeros(len(times), dtype=bool)
    return np.asarray(pd.DataFrame({"group": codes, "time": times}).duplicated())


def separating_label(
    table: RawTable, groups: Groups, times: Array, taken: Sequence[Label], options: Options
) -> tuple[tuple[Label, ...], bool]:
    """The label that best tells repeated times apart, if any does; and whether it surely does."""
    before, ranked = repeated(groups.codes, times).sum(), []
    for label in _possible_labels(table, options):
        if label not in taken and label not in groups.labels:
            finer = groups.split(table, label)
            left = int(repeated(finer.codes, times).sum())
            proven = before >= len(table) / 5 or finer.in_blocks
            if left <= before / 2 and proven and finer.count <= len(table) / 2:
                named = options.carries(label) or _names_groups(table, label)
                ranked.append((left, not named, finer.count, label, finer))
    if not ranked:
        return (), False
    left, doubtful, count, best, finer = min(ranked, key=lambda entry: entry[:3])
    clear = all(
        np.array_equal(one[4].codes, finer.codes) for one in ranked if one[:3] == (0, False, count)
    )
    return (best,), clear and not (left or doubtful or is_empty(table.columns[best]).any())


def _codes(cells: Cells) -> Ints:
    return cells.codes.astype(np.int64) if isinstance(cells, Text) else pd.factorize(cells)[0]


def _paired(codes: Ints, cells: Cells) -> Ints:
    own = _codes(cells)
    return pd.factorize(codes * (own.max() + 2) + own + 1)[0]


def _names_groups(table: RawTable, label: Label) -> bool:
    name = plain(label)
    named = label in table.index or _TRIAL.fullmatch(name) or _UNIT.fullmatch(name)
    return bool(named or (isinstance(table.columns[label], Text) and label not in table.faults))


def _is_state(label: Label, cells: Cells) -> bool:
    """Whether words tell a state, which may change once, and not whose rows these are."""
    if not isinstance(cells, Text) or _TRIAL.fullmatch(name := plain(label)):
        return False
    words = cells.words.to_pylist()
    if all(map(_STATE.fullmatch, words)):
        return True
    common_nouns = all(re.fullmatch(r"[a-z _-]{2,}", word) for word in words)
    return len(words) == 2 and common_nouns and (name == "state" or not _UNIT.fullmatch(name))


def _possible_labels(
    table: RawTable, options: Options, name: re.Pattern[str] | None = None
) -> list[Label]:
    """Columns of words or whole numbers that repeat, other than those asked for as series."""
    found = []
    for label, cells in table.columns.items():
        if name and not name.fullmatch(plain(label)) and label not in table.index[:-1]:
            continue
        if label in table.extras or not (isinstance(cells, Text) or is_whole(cells)):
            continue
        if (options.asks_for(label) and plain(label) != "trial") or label in options.time:
            continue
        if 0 < _codes(cells).max() < len(table) - 4:
            found.append(label)
    return found


def _require_labels(table: RawTable, label: Label) -> None:
    empty = is_empty(table.columns[label])
    if empty.any():
        raise DataError(
            f"The trial is not named in {table.where(np.argmax(empty), label)}. Give every row "
            "its trial, or remove that row."
        )


def mend_labels(table: RawTable) -> None:
    """Give a rare variant of a label (in case, spacing or a final stop) its usual spelling.

    Variants that are common are left, since "Aa" and "aa" may well be two things.
    """
    for label, cells in table.columns.items():
        if not isinstance(cells, Text) or cells.declared or len(cells.words) > limits.MAX_SERIES:
            continue
        words, counts = cells.words.to_pylist(), cells.counts
        usual: dict[str, int] = {}
        codes = np.arange(len(words))
        for code in np.argsort(-counts, kind="stable").tolist():
            commonest = usual.setdefault(_bare(words[code]), code)
            if 10 * counts[code] <= counts[commonest]:
                codes[code] = commonest
        slips = [f"{quoted(words[a])} as {quoted(words[b])}" for a, b in enumerate(codes) if a != b]
        if slips:
            table.columns[label] = Text(cells.spread(codes, -1), cells.words)[:]
            table.notes.append(f"In {quoted(label)}, read {series_of(slips, most=3)}.")


def _bare(word: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split()).rstrip(".")
