"""The methods by name. A method's code is imported only when it is used."""

from __future__ import annotations

from dataclasses import dataclass, fields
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

    def load(self) -> type[Method]:
        settings: type[Method] = getattr(
            import_module(f"lagwise.method.{self.family}"), self.class_name
        )
        return settings


METHODS = {
    "auto": Entry("auto", "Auto", "The default: nonlinear, calibrated, and nothing to tune"),
    "granger": Entry("granger", "Granger", "Linear Granger test, given all other series"),
    "pairwise-granger": Entry("granger", "PairwiseGranger", "Linear Granger test, pair by pair"),
    "toda-yamamoto": Entry("granger", "TodaYamamoto", "Granger test in levels, for unit roots"),
    "rbf-granger": Entry("kernel", "RBFGranger", "Granger test on radial basis functions"),
    "kernel-granger": Entry("kernel", "KernelGranger", "Granger test in a kernel's feature space"),
    "var-lasso": Entry("neural", "VARLasso", "Linear autoregression with a group penalty"),
    "cmlp": Entry("neural", "CMLP", "Neural Granger causality: a sparse MLP per effect"),
    "clstm": Entry("neural", "CLSTM", "Neural Granger causality: a sparse LSTM per effect"),
    "gcgan": Entry("neural", "GCGAN", "Sparse LSTM forecasters trained against a discriminator"),
    "crvae": Entry("neural", "CRVAE", "Causal recurrent variational autoencoder"),
    "tcdf": Entry("neural", "TCDF", "Attention over causal convolutions"),
    "te": Entry("entropy", "TE", "Transfer entropy, with a search over delays"),
    "vl-te": Entry("entropy", "VLTE", "Transfer entropy with a delay that varies"),
    "vl-granger": Entry("entropy", "VLGranger", "Granger test with a delay that varies"),
    "paavl-te": Entry("entropy", "PAAVLTE", "Variable-lag transfer entropy on compressed series"),
    "bayes-net": Entry("bayes", "BayesNet", "Discrete Bayesian network, with what-if queries"),
}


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


def name_of(method: Method) -> str:
    """The registered name of a method, or its class's name if it is not registered."""
    class_name = type(method).__name__
    names = (name for name, entry in METHODS.items() if entry.class_name == class_name)
    return next(names, class_name)
