"""The methods by name. A method's code is imported only when it is used."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lagwise.errors import SettingError
from lagwise.wording import suggestion

if TYPE_CHECKING:
    from lagwise.method.base import Method


@dataclass(frozen=True)
class Entry:
    family: str
    class_name: str
    summary: str
    links: str = "conditional"

    def load(self) -> type[Method]:
        settings: type[Method] = getattr(
            import_module(f"lagwise.method.{self.family}"), self.class_name
        )
        return settings


METHODS = {
    "auto": Entry("auto", "Auto", "The default: nonlinear, calibrated, and nothing to tune"),
    "granger": Entry("granger", "Granger", "Linear Granger test, given all other series"),
    "pairwise-granger": Entry(
        "granger", "PairwiseGranger", "Linear Granger test, pair by pair", "pairwise"
    ),
    "toda-yamamoto": Entry("granger", "TodaYamamoto", "Granger test in levels, for unit roots"),
    "rbf-granger": Entry(
        "kernel", "RBFGranger", "Granger test on radial basis functions", "pairwise"
    ),
    "kernel-granger": Entry("kernel", "KernelGranger", "Granger test in a kernel's feature space"),
    "var-lasso": Entry("neural", "VARLasso", "Linear autoregression with a group penalty"),
    "cmlp": Entry("neural", "CMLP", "Neural Granger causality: a sparse MLP per effect"),
    "clstm": Entry("neural", "CLSTM", "Neural Granger causality: a sparse LSTM per effect"),
    "gcgan": Entry("neural", "GCGAN", "Sparse LSTM forecasters trained against a discriminator"),
    "crvae": Entry("neural", "CRVAE", "Causal recurrent variational autoencoder"),
    "tcdf": Entry("neural", "TCDF", "Attention over causal convolutions"),
    "te": Entry("entropy", "TE", "Transfer entropy, with a search over delays", "pairwise"),
    "vl-te": Entry("entropy", "VLTE", "Transfer entropy with a delay that varies", "pairwise"),
    "vl-granger": Entry(
        "entropy", "VLGranger", "Granger test with a delay that varies", "pairwise"
    ),
    "paavl-te": Entry(
        "entropy", "PAAVLTE", "Variable-lag transfer entropy on compressed series", "pairwise"
    ),
    "bayes-net": Entry("bayes", "BayesNet", "Discrete Bayesian network, with what-if queries"),
}
# What `compare` runs by default: a term search, a linear test, a network, and information.
COMPARED = ("auto", "granger", "cmlp", "te")


def build_method(name: str, settings: dict[str, Any] | None = None) -> Method:
    """The method called `name`, with `settings` in place of its defaults."""
    if name not in METHODS:
        raise SettingError(
            f"There is no method {name!r}.{suggestion(name, METHODS)} "
            f"The methods are: {', '.join(METHODS)}."
        )
    owner = METHODS[name].load()
    known = [setting.name for setting in fields(owner)]
    for setting in settings or {}:
        if setting not in known:
            raise SettingError(
                f"{name} has no setting {setting!r}.{suggestion(setting, known)} "
                f"Its settings are: {', '.join(known) or 'none'}."
            )
    return owner(**(settings or {}))


def resolve_method(method: Any) -> Method:
    """The method that a user gave: its name, its class, or its settings."""
    from lagwise.method.base import Method

    if isinstance(method, Method):
        return method
    if isinstance(method, type) and issubclass(method, Method):
        return method()
    if isinstance(method, str):
        return build_method(method)
    raise SettingError(f"method must be a name or settings such as Granger(), not {method!r}.")


def name_of(method: Method) -> str:
    """The registered name of a method, or its class's name if it is the user's own."""
    owner = type(method)
    for name, entry in METHODS.items():
        if entry.class_name == owner.__name__ and entry.load() is owner:
            return name
    return owner.__name__


def named_methods(methods: Iterable[Any]) -> dict[str, Method]:
    """Each method by name. Settings of one method are told apart as in "granger order=4"."""
    chosen = list(dict.fromkeys(map(resolve_method, methods)))
    named = {}
    for method in chosen:
        alike = [asdict(other) for other in chosen if name_of(other) == name_of(method)]
        defaults = {setting.name: setting.default for setting in fields(method)}
        differences = [
            f"{setting}={value}"
            for setting, value in asdict(method).items()
            if value != defaults[setting] and any(other.get(setting) != value for other in alike)
        ]
        named[" ".join([name_of(method), *differences])] = method
    return named


def recall_method(name: str, settings: dict[str, Any]) -> Method | None:
    """The method behind a result. A user's own is found if its class has been defined."""
    from lagwise.method.base import Method

    if name in METHODS:
        return build_method(name, settings)
    classes: list[Any] = [Method]
    for owner in classes:
        classes += owner.__subclasses__()
    own = [
        owner
        for owner in classes
        if owner.__name__ == name and {setting.name for setting in fields(owner)} == set(settings)
    ]
    return own[-1](**settings) if own else None


def load_forecaster() -> Any:
    """The function that trains the network with which `forecast` compares choices of causes."""
    return import_module("lagwise.method.neural.forecaster").train_forecaster
