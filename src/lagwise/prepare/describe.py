"""What the preparation does, in plain sentences."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from lagwise.arrays import Ints
from lagwise.io.panel import Panel
from lagwise.prepare.calendar import describe_rule
from lagwise.prepare.faults import stuck_rows
from lagwise.prepare.patterns import Hum, Seasonal, SpecialDay, Template, Wave
from lagwise.prepare.preparation import Treatment
from lagwise.wording import counted, listed

_OVERTONES = 12
# A cycle that is this share of a series leaves little else by which to test it as a cause.
_MOSTLY, _MOST_PERIODIC = 0.95, 3


def describe_treatments(
    treatments: Sequence[Treatment], panel: Panel, episode: Ints
) -> tuple[str, ...]:
    """A sentence for each treatment that some series gets. `episode` are rows that all lose."""

    def showing(kind: str) -> list[int]:
        return [k for k, t in enumerate(treatments) if any(p.kind == kind for p in t.patterns)]

    def named(positions: Sequence[int]) -> str:
        return listed([panel.names[position] for position in positions])

    notes = _faults(treatments, panel, episode)
    if by_trial := [k for k, treatment in enumerate(treatments) if treatment.by_trial]:
        notes.append(f"Each trial was given its own level in {named(by_trial)}.")
    if by_period := [k for k, treatment in enumerate(treatments) if treatment.periods]:
        notes.append(
            "The trials move together, as with a common shock or an evoked response, so each "
            f"period was given its own level in {named(by_period)}."
        )
    if trending := showing("trends"):
        notes.append(f"A trend was allowed for in {named(trending)}.")
    if seasonal := showing("seasons"):
        cycles = Counter(c for k in seasonal for c in describe_seasons(treatments[k], panel)[:3])
        commonest = listed([cycle for cycle, _ in cycles.most_common(3)])
        notes.append(f"A season was allowed for in {named(seasonal)} (cycles: {commonest}).")
        notes += _periodic_notes(treatments, panel)
    if shifted := showing("shifts"):
        places = sorted({step for k in shifted for step in shift_steps(treatments[k])})
        where = listed([describe_step(step, panel) for step in places], most=3)
        notes.append(f"A level shift was allowed for in {named(shifted)} (at {where}).")
    if wandering := [k for k, treatment in enumerate(treatments) if treatment.differences]:
        notes.append(
            f"A unit root (wandering with no fixed level) was allowed for in {named(wandering)}."
        )
    return tuple(notes)


def allowances(treatment: Treatment) -> list[str]:
    """What is allowed for in one series, in a few words each."""
    kinds = {pattern.kind for pattern in treatment.patterns}
    words = {
        "wild readings": treatment.wild,
        "stuck readings": treatment.sticks,
        "trial levels": treatment.by_trial,
        "period levels": treatment.periods,
        "a trend": "trends" in kinds,
        "a season": "seasons" in kinds,
        "a level shift": "shifts" in kinds,
        "a unit root": treatment.differences,
    }
    return [word for word, applies in words.items() if applies]


def _faults(treatments: Sequence[Treatment], panel: Panel, episode: Ints) -> list[str]:
    def place(trial: int, step: int) -> str:  # notes are saved, so never the reading
        row = int(np.argmax((panel.trial == trial) & (panel.steps == step)))
        of_trial = f" of {panel.trial_names[trial]}" if panel.trial_names else ""
        return _describe_row(row, step, panel) + of_trial

    stuck, wild, notes = [], [], []
    shared = list(zip(panel.trial[episode].tolist(), panel.steps[episode].tolist(), strict=True))
    if shared:
        when = " to ".join(dict.fromkeys(place(*shared[end]) for end in (0, -1)))
        notes.append(
            f"One short episode hit several series at once ({when}). It was left out, so that it "
            "can neither make nor break a link. To keep it, leave outliers out of adjust."
        )
    for name, treatment, values in zip(panel.names, treatments, panel.values.T, strict=True):
        if treatment.sticks:
            stuck.append(f"{name} ({counted(int(stuck_rows(values).sum()), 'row')})")
        if own := [one for one in treatment.wild if one not in shared]:
            more = f", and {len(own) - 1:,} more" if own[1:] else ""
            wild.append(f"{name} (at {place(*own[0])}{more})")
    if wild:
        notes.append(
            f"Wild readings (outliers with no trace in any series) were left out of {listed(wild)}."
        )
    if stuck:
        notes.append(f"Rows that repeat one stuck value were left out of {listed(stuck)}.")
    return notes


def periodic_causes(treatments: Sequence[Treatment], span: int) -> dict[int, list[int]]:
    """Each series that is little but a cycle, purest first, and the others with that cycle."""
    periodic = [k for k, t in enumerate(treatments) if t.seasonality >= _MOSTLY]
    periodic.sort(key=lambda k: -treatments[k].seasonality)
    rates = [{round(p.value * span) for p in t.patterns if not p.slow} for t in treatments]
    near = {k: {rate + step for rate in rates[k] for step in (-1, 0, 1)} for k in periodic}
    return {
        cause: [k for k, own in enumerate(rates) if k != cause and own & near[cause]]
        for cause in periodic
    }


def _periodic_notes(treatments: Sequence[Treatment], panel: Panel) -> list[str]:
    notes: list[str] = []
    for cause, effects in periodic_causes(treatments, int(np.ptp(panel.steps)) + 1).items():
        name, share = panel.names[cause], treatments[cause].seasonality
        exact = share > 1 - 1e-9
        if (effects or exact) and len(notes) < _MOST_PERIODIC:
            how = "nothing but" if exact else f"{min(share, 0.99):.0%}"
            who = "the data cannot" if exact else "only its departures from that cycle can"
            others = listed([panel.names[k] for k in effects], last="or") or "another series"
            notes.append(
                f"{name} is {how} a cycle ({describe_seasons(treatments[cause], panel)[0]}), which "
                f"cannot be told from a season. So {who} say whether {name} drives {others}."
            )
    return notes


def describe_seasons(treatment: Treatment, panel: Panel) -> list[str]:
    """A series' cycles, strongest first, by name where they are the calendar's."""
    periods = season_periods(treatment)
    # A clock lacks only the cycles that are too short for its step.
    lengths = reversed(panel.clock.periods) if panel.clock else ()
    calendar = dict(zip(lengths, ("yearly", "weekly", "daily"), strict=False))

    def fits(period: float, cycle: float) -> bool:
        times = round(cycle / period)
        return 1 <= times <= _OVERTONES and abs(cycle / period - times) < 0.025 * min(times, 4)

    def describe(period: float) -> str:
        for cycle in sorted(calendar):
            if fits(period, cycle) and any(abs(own / cycle - 1) < 0.025 for own in periods):
                return calendar[cycle]
        return describe_period(max(own for own in periods if fits(period, own)), panel)

    days = [p for p in treatment.patterns if isinstance(p, SpecialDay)]
    rules = [describe_rule(day.rule, day.number, day.scope) for day in days]
    return list(dict.fromkeys([*map(describe, periods), *rules]))


def season_periods(treatment: Treatment) -> list[float]:
    """The periods in rows of a series' cycles, strongest first."""
    sizes: dict[float, float] = defaultdict(float)
    multiples: dict[float, list[int]] = defaultdict(list)
    column = 0
    for pattern in treatment.patterns:
        if isinstance(pattern, Seasonal):
            size = float(np.sum(np.square(treatment.coefficients[column : column + pattern.width])))
            power = np.var(pattern.table) if isinstance(pattern, Template) else 0.5
            sizes[pattern.cycle.period] += size * float(power)
            if isinstance(pattern, Wave) or getattr(pattern, "role", "") == "profile":
                multiples[pattern.cycle.period].append(getattr(pattern, "multiple", 1))
        elif isinstance(pattern, Hum):
            sizes[1 / pattern.value] += float(np.mean(np.square([pattern.cosines, pattern.sines])))
        column += pattern.width
    # A cycle that has only its fourth and eighth waves is one of a quarter the length.
    strongest = sorted(sizes, key=lambda period: -sizes[period])
    return [period / (math.gcd(*multiples[period]) or 1) for period in strongest]


def shift_steps(treatment: Treatment) -> list[int]:
    return sorted({int(p.value) for p in treatment.patterns if p.kind == "shifts"})


def describe_period(period: float, panel: Panel) -> str:
    if panel.clock is None or panel.clock.unit == "step":
        return f"{float(f'{period:.3g}'):g} rows"
    return f"{float(f'{period * panel.clock.size:.3g}'):g} {panel.clock.unit}s"


def describe_step(step: int, panel: Panel) -> str:
    return _describe_row(int(np.argmax(panel.steps >= step)), step, panel)


def _describe_row(row: int, step: int, panel: Panel) -> str:
    if (times := panel.local_times) is None:
        return f"row {step + 1}"
    if times.dtype.kind != "M":
        return f"{times[row]:g}"
    return str(np.datetime_as_string(times[row], unit="m")).replace("T", " ").removesuffix(" 00:00")
