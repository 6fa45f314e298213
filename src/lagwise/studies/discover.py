"""The main job: a table of time series in, a causal graph out."""

from os import PathLike
from typing import Any

from lagwise import checks
from lagwise.engine.analysis import analyse
from lagwise.engine.question import Question
from lagwise.engine.stability import link_stability
from lagwise.engine.verdict import decide
from lagwise.method.base import Method
from lagwise.method.registry import resolve_method
from lagwise.result import check_destination
from lagwise.result.assemble import result_of
from lagwise.result.discovery import Result
from lagwise.result.folder import as_path
from lagwise.studies.options import takes_question


@takes_question()
def discover(
    data: Any,
    method: str | Method = "auto",
    *,
    stability: int = 0,
    out: str | PathLike[str] | None = None,
    keep_rows: bool = False,
    **options: Any,
) -> Result:
    """Find which series drive which, at what delay, and how sure that is.

    Parameters
    ----------
    data
        A path, a pandas or polars frame, an array, a list of trials, or a panel from
        `lagwise.read`.
    method : str or Method
        A name from `lagwise.methods()`, or settings such as `Granger(order=2)`.
    stability : int
        How many block-bootstrap resamples to rerun the method on. The share that selects each
        link goes in `result.details.stability`.
    out : path, optional
        A folder to save the result in. Finished blocks are kept there meanwhile, so the same
        call resumes a run that was killed.
    keep_rows : bool
        Also save in `out` what readings can be recovered from.
    **options

    Returns
    -------
    Result

    Raises
    ------
    LagwiseError
        For any bad input, with the cause and the cure.

    References
    ----------
    Granger (1969). Investigating causal relations by econometric models and cross-spectral
    methods. Econometrica 37, 424-438.

    Benjamini and Hochberg (1995). Controlling the false discovery rate. Journal of the Royal
    Statistical Society B 57, 289-300.

    Examples
    --------
    >>> import lagwise
    >>> data = lagwise.simulate("independent", series=2, link=0.8, lag=2, rows=300).data
    >>> lagwise.discover(data).links[["cause", "effect", "lag"]]
      cause effect  lag
    0    x1     x2    2
    """
    method, question = resolve_method(method), Question.of(options)
    stability = checks.whole("stability", stability, 0)
    if out is not None:
        check_destination(out)
    with analyse(data, question, [method]) as analysis:
        kept = None if out is None else analysis.checkpoint(as_path(out), method)
        verdict = decide(analysis, method, kept)
        more = {"stability": link_stability(analysis, verdict, stability)} if stability else {}
        result = result_of(analysis, verdict, **more)
    if out is not None and kept is not None:
        result.save(out, keep_rows)
        kept.clear()
    return result
