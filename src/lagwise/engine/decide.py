"""One method's whole answer to an analysis."""

from lagwise.engine.analysis import Analysis
from lagwise.engine.checkpoint import Checkpoint
from lagwise.engine.verdict import Verdict
from lagwise.heterogeneity.trials import across_trials
from lagwise.method.base import Method


def decide(analysis: Analysis, method: Method, checkpoint: Checkpoint | None = None) -> Verdict:
    """Run `method` on the whole table, and judge each pair."""
    task = analysis.task(method)
    verdict = Verdict.of(method, task, analysis.run(method, task, checkpoint))
    if analysis.panel.n_trials == 1:
        return verdict
    return across_trials(verdict, analysis.panel, analysis.question.population)
