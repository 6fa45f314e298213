"""The fitted model: one object that fits, forecasts, simulates and gives effects."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from lagwise.arrays import Array, Bools, Floats, Ints, joined
from lagwise.model.data import ModelData
from lagwise.model.equation import Equation
from lagwise.model.estimates import response_curves
from lagwise.model.estimation import error_correlations, error_shapes, same_step_loops
from lagwise.model.links import LinkSummary, read_links
from lagwise.model.panels import has_short_trials, without_panel_bias
from lagwise.model.recursion import Recursion, filter_hidden, padded_past
from lagwise.model.scattered_gaps import despite_gaps
from lagwise.model.spectrum import GrangerSpectra
from lagwise.model.stability import damped
from lagwise.model.steadying import Steadying, steadied_run
from lagwise.model.system import EquationSystem
from lagwise.model.transfer_equations import TransferPlan, with_states, with_transfers
from lagwise.model.transfer_link import TransferLink
from lagwise.model.unrestricted import WIDENING, unrestricted_terms, wandering_columns
from lagwise.stats.terms import SHAPES, Term, lagged_terms
from lagwise.stats.windows import Timeline, in_chunks
from lagwise.threads import on_threads

_OWN_LAGS = 4
# One step cannot run away, so it follows a curve this share of the data's range beyond them.
_ONE_STEP_BEYOND = 0.5
# What the arrays of `DynamicModel.unrestricted` begin with.
UNRESTRICTED = "unrestricted."


@dataclass(frozen=True, eq=False)
class DynamicModel(EquationSystem):
    """An equation for each column, in z-scores. `result.model` puts it in the user's units.

    `values` is always (rows, columns) with NaN for gaps, and `inputs` is what the intercepts and
    covariates add at each of those rows.
    """

    @classmethod
    def fit(
        cls,
        source: ModelData,
        terms: Mapping[int, Sequence[Term]],
        undirected: Iterable[tuple[int, int]] | None = None,
        exogenous: Iterable[int] = (),
        jobs: int = 1,
        plans: Mapping[int, TransferPlan] | None = None,
        reselected: Container[int] = (),
    ) -> DynamicModel:
        """Fit each column on its terms, on `jobs` threads, and `assemble` the equations.

        Where one of the `plans` fits a column better, transfer functions replace some terms.
        The lags of the `reselected` columns are chosen again if gaps hid most of their past.
        """
        loops = same_step_loops(dict(terms), len(source.columns))

        def fitted(response: int) -> Equation | None:
            members = np.flatnonzero(loops == loops[response]).tolist()
            loop, own = {k: terms[k] for k in members if k != response}, list(terms[response])
            if (
                response in reselected
                and not loop
                and (equation := despite_gaps(source, response, own))
            ):
                return equation
            equation = source.fit(response, own, loop=loop)
            if equation and has_short_trials(equation, len(source.columns)):
                # Their bias can hide a series' own past from the search, or make it seem curved.
                own = [t for t in own if t.column != response or not SHAPES[t.shape].bend]
                own = list(dict.fromkeys([*own, Term(response, 1)]))
                return source.fit(response, own, loop=loop) or equation
            return equation

        equations = dict(zip(terms, on_threads(fitted, terms, jobs), strict=True))
        for response, plan in (plans or {}).items():
            if better := with_transfers(source, response, equations.get(response), plan):
                source = better.source
                equations |= {one.response: one for one in better.equations}
        return cls.assemble(source, equations.values(), undirected, exogenous)

    @classmethod
    def fit_linear(
        cls,
        source: ModelData,
        kept: Mapping[int, Iterable[tuple[int, int]]],
        exogenous: Iterable[int] = (),
    ) -> DynamicModel:
        """Fit each series on straight lines in its `kept` (series, lag) pairs."""
        terms: dict[int, list[Term]] = {}
        for effect, variables in kept.items():
            own = [
                Term(k, lag) for cause, lag in variables for k in source.columns_of(cause).tolist()
            ]
            terms |= dict.fromkeys(source.columns_of(effect).tolist(), own)
        return cls.fit(source, terms, exogenous=exogenous)

    @classmethod
    def assemble(
        cls,
        source: ModelData,
        equations: Iterable[Equation | None],
        undirected: Iterable[tuple[int, int]] | None = None,
        exogenous: Iterable[int] = (),
        residuals: Floats | None = None,
    ) -> DynamicModel:
        """Join equations into a model.

        Parameters
        ----------
        undirected
            The pairs of series whose errors are correlated within a step. By default any may be.
        exogenous
            Series to carry on from their own past, unless they have an equation. They move first
            within a step.
        residuals
            (rows of `sample`, columns) of the equations, if they are at hand.
        """
        found = {one.response: one for one in equations if one is not None}
        known = set() if residuals is None else set(found)
        lags = range(1, int(np.clip(source.data.timeline.typical_run // 20, 1, _OWN_LAGS)) + 1)
        given = [source.columns_of(series).tolist() for series in exogenous]
        for own in given:
            fits = (
                source.fit(k, lagged_terms(own, lags), selected=False)
                for k in own
                if k not in found
            )
            found |= {one.response: one for one in fits if one is not None}
        pairs = None
        if undirected is not None:
            listed = [
                (a, b)
                for k, j in undirected
                for a in source.columns_of(k)
                for b in source.columns_of(j)
            ]
            pairs = np.array(listed, dtype=int).reshape(-1, 2)
        if residuals is None:
            residuals = np.full((len(source.sample), len(source.columns)), np.nan)
        for response in found.keys() - known:
            if not source.columns.hidden[response]:
                residuals[:, response] = source.residuals(found[response], source.sample)
        first = np.array([k for own in given for k in own], dtype=int)
        ordered = tuple(found[response] for response in sorted(found))
        together, shapes = error_correlations(residuals, pairs), error_shapes(residuals)
        return without_panel_bias(cls(source.columns, ordered, *together, first, shapes), source)

    def unrestricted(
        self, source: ModelData, terms: Mapping[int, Sequence[Term]], allowed: Bools
    ) -> DynamicModel | None:
        """This model of `terms`, with a plain VAR among its wandering series; None without any.

        `allowed` is the (cause, effect) mask of the series that may be linked.
        """
        source, terms = with_states(source, self), dict(terms)
        equations = {one.response: one for one in self.equations}
        for link in self.transfers:
            terms[link.effect] = [Term(*row) for row in equations[link.effect].terms.tolist()]
        members, owner = wandering_columns(source, self.explained), self.columns.owner
        if not len(members) or not (wider := unrestricted_terms(source, terms, members, allowed)):
            return None
        loops = same_step_loops(dict(terms), self.size)
        even = np.ones(source.data.n_rows)
        for k, own in wider.items():
            loop = {j: terms[j] for j in np.flatnonzero(loops == loops[k]).tolist() if j != k}
            fit = source.fit(k, own, weights=even, loop=loop, complete=members.tolist())
            equations[k] = replace(fit, errors=fit.errors * WIDENING) if fit else equations[k]
        pairs = [*owner[self.pairs].tolist(), *combinations(owner[members].tolist(), 2)]
        return self.assemble(source, equations.values(), pairs, np.unique(owner[self.exogenous]))

    @cached_property
    def stable(self) -> DynamicModel:
        """The model that is run for more than a step: this one, or a damped one if it explodes."""
        coefficients = damped(self)
        return self if coefficients is self.coefficients else self.with_coefficients(coefficients)

    def predict(self, values: Floats, inputs: Floats, timeline: Timeline, rows: Ints) -> Floats:
        """(`rows`, columns), each forecast from the rows before it; NaN without an equation."""
        recursion, filled = (
            Recursion(self, beyond=_ONE_STEP_BEYOND),
            self.filled(values, inputs, timeline),
        )
        hidden, ahead = np.flatnonzero(self.columns.drivers), np.empty((len(rows), self.size))
        states = self._hidden_states(recursion, values, filled, inputs)
        for piece in in_chunks(rows, self._width):
            some = rows[piece]
            window = self._windows(filled, some, timeline.age[some])
            window[1 : states.shape[1] + 1, hidden] = np.moveaxis(states[some - 1], 0, -1)
            ahead[piece] = recursion.step(window, inputs[some].T).T
        ahead[:, ~self.explained] = np.nan
        return ahead

    def latest_state(self, values: Floats, inputs: Floats) -> Floats:
        """The last rows of one run, complete: gaps are forecast and hidden drivers estimated."""
        recursion, filled = (
            Recursion(self),
            self.filled(values, inputs, Timeline.single(len(values))),
        )
        course = self._hidden_states(recursion, values, filled, inputs)[-1, : len(filled)]
        filled[len(filled) - len(course) :, self.columns.drivers] = course[::-1]
        first = max(len(values) - 2 * self.depth, self.lags)
        given = np.where(self.columns.drivers | ~self.explained, filled, values)[first:, :, None]
        after = recursion.run(filled[:first, :, None], inputs[first:, :, None], given)
        filled[first:] = after[..., 0]
        return padded_past(filled, self.depth)[-self.depth :]

    def simulate(
        self,
        state: Floats,
        inputs: Floats,
        paths: int = 1,
        rng: np.random.Generator | None = None,
        steadying: Steadying | None = None,
    ) -> Floats:
        """(steps, columns, paths) after `state`. Without `rng` there is no shock: a forecast."""
        shift, kept = steadying.over(len(inputs)) if steadying else (0.0, np.ones((1, 1)))
        ahead, uniforms = (inputs + shift)[:, :, None], None
        if rng is not None:
            continuous = self.columns.continuous
            errors = self.errors_of(rng.standard_normal((len(inputs), self.size, paths)))
            ahead = ahead + errors * continuous[:, None]
            uniforms = None if continuous.all() else rng.random(ahead.shape)
        recursion, past = Recursion(self), np.repeat(state[..., None], paths, axis=2)
        if steadying is None:
            return recursion.run(past, ahead, None, uniforms)
        return steadied_run(recursion, past, ahead, kept, uniforms)[0]

    @cached_property
    def links(self) -> LinkSummary:
        """Each link's delay, sign and slope."""
        rows = [read_links(self.columns, self.equations).profile]
        return LinkSummary(joined([*rows, *(link.profile() for link in self.transfers)]))

    @cached_property
    def transfers(self) -> list[TransferLink]:
        return TransferLink.all_of(self.columns, self.equations)

    @property
    def memory(self) -> int:
        """How many rows of its past bear on a forecast."""
        return max([self.depth, *(link.memory for link in self.transfers)])

    def curves(self, wanted: Bools) -> dict[str, Array]:
        """The shape of each `wanted` (cause, effect) link: at its main lag, or in the long run."""
        lag = self.links.matrix("lag", len(wanted))
        owner, continuous = self.columns.owner, self.columns.continuous
        slow = [one for one in self.transfers if wanted[owner[one.cause], owner[one.effect]]]
        plain = response_curves(self.columns, self.equations, lag, wanted)
        return joined([plain, *(link.curve() for link in slow if continuous[link.cause])])

    def variance_shares(self, shocks: Floats, steps: int) -> Floats:
        """(steps, columns, shocks): each shock's share of the error of a forecast so far on.

        `shocks` is (columns, shocks): how far each moves each equation's error.
        """
        responses = Recursion(self, linearised=True).respond(shocks[None], steps - 1)
        powers = np.cumsum(responses[:, 0] ** 2, axis=0)
        return np.asarray(powers / (powers.sum(axis=2, keepdims=True) + 1e-300))

    def spectra(self, frequencies: Floats) -> GrangerSpectra:
        """Spectral Granger causality, at `frequencies` in cycles per row."""
        return GrangerSpectra(self, frequencies)

    def filled(self, values: Floats, inputs: Floats, timeline: Timeline) -> Floats:
        """`values` with gaps filled from the past, states worked out, and drivers at 0."""
        filled = timeline.fill_from_past(np.where(self.columns.hidden, 0.0, values))
        for link in self.transfers:
            link.fill(filled, inputs, timeline.age)
        for equation in self.equations:
            outputs = [one.states[-1] for one in self.transfers if one.effect == equation.response]
            if outputs and np.isnan(values[:, equation.response]).any():
                # In a gap, the effect follows its causes, and only its noise fades.
                own = equation.terms[:, 0] == equation.response
                kept, driven = equation.coefficients[own].sum(), filled[:, outputs].sum(axis=1)
                driven += inputs[:, equation.response].mean() / max(1 - kept, 1e-6) * (kept < 1)
                noise = (values[:, equation.response] - driven)[:, None]
                filled[:, equation.response] = (
                    driven + timeline.fill_from_past(noise, min(kept, 1))[:, 0]
                )
        return filled

    def _hidden_states(
        self, recursion: Recursion, values: Floats, filled: Floats, inputs: Floats
    ) -> Floats:
        """(rows, lags from 0, drivers): their recent course, as it seems at each row of one run."""
        if not self.columns.drivers.any():
            return np.empty((len(values), 0, 0))
        rows, errors = np.arange(self.lags, len(values)), np.full(values.shape, np.nan)
        for some in (rows[piece] for piece in in_chunks(rows, self._width)):
            errors[some] = recursion.errors(self._windows(filled, some, some), inputs[some].T).T
        errors[np.isnan(values)] = np.nan
        return filter_hidden(self, errors)

    def _windows(self, filled: Floats, rows: Ints, age: Ints) -> Floats:
        """(lags from 0, columns, rows), with a run's first row standing in for earlier ones."""
        return filled[rows - np.minimum(np.arange(self.depth + 1)[:, None], age)].swapaxes(1, 2)

    @property
    def _width(self) -> int:
        return max(len(self.atoms), (self.depth + 1) * self.size)
