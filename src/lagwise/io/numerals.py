"""Numbers as people write them: decimal commas, thousands marks, signs, units, missing words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagwise.arrays import Bools, Floats
from lagwise.io.names import flag, listed, quoted
from lagwise.io.options import Options
from lagwise.io.panel import Label
from lagwise.io.table import RawTable, Text, spelled

_DURATIONS = {
    **{"ns": 1e-9, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60},
    **{"h": 3600, "hour": 3600, "d": 86_400, "day": 86_400, "week": 604_800, "year": 31_536_000},
}
_PREFIXES = {
    **{"": 1, "n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "k": 1e3, "K": 1e3},
    **{"M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12},
    **{f"{letter}i": 1024 ** (power + 1) for power, letter in enumerate("KMGTP")},
}

# Among words, "none" or "-" may be a category. Among numbers it is a gap.
MISSING_AMONG_WORDS = frozenset(["na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "?", "\\n"])
MISSING = MISSING_AMONG_WORDS | {
    *("", ".", "..", "...", "…", "-", "--", "---", "–", "—", ":", "-nan", "#na", "#nv"),
    *("none", "nil", "missing", "n.a.", "n.a", "n.d.", "nd", "no data", "nodata"),
    *("undefined", "unavailable", *("*" * count for count in range(1, 9))),
}
_MONEY = "[$€£¥₹]"
# Statistical offices' flags, such as p for provisional. Several come in alphabetical order.
_FLAG = r"( b?c?d?e?f?i?m?n?p?r?s?u?v?z?(?:[@|][CNP])?|\b[*#]{1,2})$"
_REWRITES = (
    (_FLAG, ""),
    (r"[−–‒]", "-"),
    (rf"\s*{_MONEY}\s*|\s*%$|^'", ""),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([\d.,' ]*\d)-$", r"-\1"),
    (r"(\d)[ '’](\d{3})", r"\1\2"),
    (r"(\d)[ '’](\d{3})", r"\1\2"),  # again, since neighbouring groups overlap
    (r"^\+", ""),
    (r"(\d)\s?[kK]$", r"\1e3"),
    (r"(\d)M$", r"\1e6"),
    (r"(\d)B$", r"\1e9"),
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
)
_PLAIN = r"(?i)^-?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_EXPONENT = r"(?i)^-?(\d+[.,]?\d*e[+-]?\d+|inf|infinity)$"
_SPELLING = {
    ".": r"^-?((\d+|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)$",
    ",": r"^-?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)$",
}
_WITH_UNIT = re.compile(r"[-+−]?[\d.,]*\d(\s*[^\d\s.,][^\d]{0,9}\d?)")
_NUMBER_AND_UNIT = r"^(?P<number>[-+−]?[\d.,]*\d)\s*(?P<unit>[^\d\s.,][^\d]{0,9}\d?)$"
_OTHER = {".": ",", ",": "."}


def unit_sizes(units: Sequence[str]) -> list[float] | None:
    """The size of each unit, if all measure one thing."""
    units = [unit.replace(" ", "") for unit in units]
    singular = [re.sub(r"(?<=\w{3})s$", "", unit) for unit in units]
    if all(unit in _DURATIONS for unit in singular):
        return [_DURATIONS[unit] for unit in singular]
    shortest = min(units, key=len)
    for base in (shortest[cut:] for cut in range(len(shortest) + 1)):
        prefixes = [unit.removesuffix(base) if unit.endswith(base) else "?" for unit in units]
        # Alone, a small prefix is as likely a unit or a flag: m for metres or for millions.
        if all(one in _PREFIXES and (base or _PREFIXES[one] >= 1) for one in prefixes):
            return [_PREFIXES[prefix] for prefix in prefixes]
    return None


@dataclass(frozen=True)
class _Words:
    """Distinct cells, tidied, and which of them are numbers under each decimal mark."""

    tidy: pa.Array
    fits: dict[str, Bools]
    sizes: Floats | float = 1.0
    note: str = ""

    @classmethod
    def of(cls, words: pa.Array) -> "_Words":
        note = "Flags after numbers, such as p, were dropped" if matches(words, _FLAG).any() else ""
        if not matches(words, _PLAIN).all():
            words = pc.utf8_normalize(words, "NFKC")
            for pattern, replacement in _REWRITES:
                words = pc.replace_substring_regex(words, pattern, replacement)
        exponent = matches(words, _EXPONENT)
        fits = {mark: exponent | matches(words, _SPELLING[mark]) for mark in ".,"}
        return cls(words, fits, note=note)

    @property
    def numeric(self) -> Bools:
        return self.fits["."] | self.fits[","]

    def proof(self, mark: str) -> int:
        """How many can be read only with this decimal mark."""
        return int((self.fits[mark] & ~self.fits[_OTHER[mark]]).sum())

    def values(self, mark: str) -> Floats:
        bare = pc.replace_substring(self.tidy, _OTHER[mark], "")
        bare = pc.if_else(matches(self.tidy, _EXPONENT), self.tidy, bare)
        bare = pc.if_else(self.fits[mark], pc.replace_substring(bare, ",", "."), None)
        return np.asarray(bare.cast(pa.float64())) * self.sizes


def matches(words: pa.Array, pattern: str) -> Bools:
    return np.array(pc.match_substring_regex(words, pattern))


def are_numbers(cells: pa.Array) -> Bools:
    numeric = matches(cells, _PLAIN)
    numeric[~numeric] = _Words.of(cells.filter(~numeric)).numeric
    return numeric


def has_unit(cell: str) -> bool:
    """Whether a cell is a number, a space and a unit. Without the space it may be a name: 3M."""
    return bool((found := _WITH_UNIT.fullmatch(cell)) and re.fullmatch(r" \S+", found[1]))


def proven_marks(cells: pa.Array) -> set[str]:
    """The decimal marks that some of these cells cannot be read without."""
    plain = matches(cells, _PLAIN)
    kinds = _Words.of(cells.filter(plain)), _Words.of(cells.filter(~plain))
    return {mark for mark in ".," for words in kinds if words.proof(mark)}


def without_words(text: Text, words: Iterable[str]) -> Text:
    unwanted = pa.array([word.lower() for word in words], pa.string())
    found = np.asarray(pc.is_in(pc.utf8_lower(text.words), unwanted))
    return text.keeping(~found) if found.any() else text


def read_numbers(table: RawTable, options: Options) -> None:
    """Turn the table's columns of written numbers into numbers, or record why one cannot be."""
    found: dict[Label, tuple[Text, _Words]] = {}
    for label, cells in table.columns.items():
        if isinstance(cells, Text) and not cells.declared:
            text = without_words(cells, [*MISSING, *options.missing])
            if (flagged := matches(text.words, f"^:({_FLAG})")).any():
                text = text.keeping(~flagged)
            words = _numerals(text)
            if words is not None:
                found[label] = text, words
    marks = {mark for _, words in found.values() for mark in ".," if words.proof(mark)}
    marks |= {table.decimal} if table.decimal else set()
    commas, remarks = table.decimal == ",", defaultdict(list)
    for label, (text, words) in found.items():
        mark = options.decimal or _decimal_mark(words, marks, table.separator)
        if mark is None:
            table.faults[label] = _unclear(table, label, text, words)
        elif not words.fits[mark].all():
            table.faults[label] = _stray(table, label, text, words.fits[mark])
        else:
            table.columns[label] = text.spread(words.values(mark), np.nan)
            commas |= mark == ","
            remarks[words.note].append(label)
    table.notes += [f"{note} in {listed(at, most=4)}." for note, at in remarks.items() if note]
    if commas:
        table.notes.append("Numbers were read with a decimal comma.")


def _numerals(text: Text) -> _Words | None:
    """The column's words, if it is meant to hold numbers."""
    sample = text.sample()
    distinct = text.words[:: len(text.words) // 40 + 1].to_pylist()
    numeric = are_numbers(pa.array(sample + distinct, pa.string()))
    by_row, by_word = numeric[: len(sample)].sum(), numeric[len(sample) :].sum()
    suffixed = sum(bool(_WITH_UNIT.fullmatch(word)) for word in distinct)
    if suffixed and 2 * (suffixed + by_word) > len(distinct) > 3 and (words := _with_units(text)):
        return words
    if 2 * by_row >= len(sample) or (2 * by_word > len(distinct) and by_word > 2):
        words = _Words.of(text.words)
        return words if suffixed or words.numeric.all() else _with_units(text) or words
    return None


def _with_units(text: Text) -> _Words | None:
    """Numbers that have units, all in the commonest one."""
    parts = pc.extract_regex(pc.utf8_normalize(text.words, "NFKC"), _NUMBER_AND_UNIT)
    suffixes = Text.of(pc.struct_field(parts, "unit"))
    units = suffixes.words.to_pylist()
    if not units or matches(text.words, r"\d[kKMB%]?$").all():
        return None
    counts = Text(text.spread(suffixes.codes, -1), suffixes.words).counts
    usual, bare = units[np.argmax(counts)], (suffixes.codes < 0).mean()
    # A few values such as 1st and 2nd, or 4G and 5G, are categories; and 2021Q1 is a date.
    few = len(text.words) <= 12 and matches(text.words, r"^\d+\pL").all()
    if few or re.match(r"[-/:_年]|[QMWH]\d", usual):
        return None
    flags = len(units) > 1 and all(re.fullmatch(_FLAG, f" {unit}") for unit in units)
    numbers, note = pc.coalesce(pc.struct_field(parts, "number"), text.words), ""
    if (bare or len(units) > 1) and (sizes := unit_sizes(["", *units])):
        sizes = sizes[1:]
    elif bare > 0.5 or flags:
        return None
    elif sizes := unit_sizes(units):
        sizes = [size / sizes[units.index(usual)] for size in sizes]
        note = f"Values were converted to {usual}" if len(units) > 1 else ""
    else:  # the other units are then strays
        rest = pc.replace_substring_regex(text.words, f"\\s*\\Q{usual}\\E$", "")
        return _Words.of(rest) if 2 * counts.max() > counts.sum() else None
    return replace(_Words.of(numbers), sizes=suffixes.spread(np.array(sizes, float), 1), note=note)


def _decimal_mark(words: _Words, in_file: set[str], separator: str) -> str | None:
    """The column's own evidence decides, then the rest of the file's."""
    points, commas = words.proof("."), words.proof(",")
    if points or commas:
        return "." if points >= commas else ","
    if not matches(words.tidy, r"^[^eE]*[.,][^eE]*$").any():
        return "."
    if len(in_file) == 1:
        return next(iter(in_file))
    if matches(words.tidy, ",").any():
        return "." if separator == "," and not in_file else None
    hundreds = matches(words.tidy, r"^-?\d{3}$").any()
    return None if (hundreds if in_file else separator == ";") else "."


def _unclear(table: RawTable, label: Label, text: Text, words: _Words) -> str:
    row = np.argmax(text.spread(matches(words.tidy, "[.,]"), False))
    return (
        f"{quoted(spelled(text, row))} in {table.where(row, label)} could have a decimal mark or "
        f"a thousands mark. Give the decimal mark, ',' or '.', to {flag('decimal')}."
    )


def _stray(table: RawTable, label: Label, text: Text, fits: Bools) -> str:
    rows = np.flatnonzero(text.spread(~fits, False))
    others = text.words.filter(~fits)[:5].to_pylist()
    others = [word for word in others if word != spelled(text, rows[0])]
    also = f" The column also has {listed(others, most=4)}." if others else ""
    return (
        f"{quoted(spelled(text, rows[0]))} in {table.where(rows[0], label)} is not a number like "
        f"the rest of the column.{also} Correct it, give it to {flag('missing')} if it marks a "
        f"gap, or leave the column out with {flag('columns')}."
    )
