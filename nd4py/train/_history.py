"""The record of a call of `fit`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from nd4py._core.lazy_imports import import_extra


@dataclass(repr=False)
class History:
    """What one call of `SameDiff.fit` measured.

    `loss_curve` and `training_eval` have an entry for each of `epochs`, the graph's epoch counts as
    they ended; `validation_loss_curve` and `validation_eval` for each of `validation_epochs`. A loss
    is the mean of the batches', by their sizes, without regularisation. An entry of evaluations is a
    dict like the one that `fit` got. `stopped` says whether a listener ended the training.
    """

    epochs: list[int] = field(default_factory=list)
    loss_curve: list[float] = field(default_factory=list)
    training_eval: list[dict[Any, Any]] = field(default_factory=list)
    validation_epochs: list[int] = field(default_factory=list)
    validation_loss_curve: list[float] = field(default_factory=list)
    validation_eval: list[dict[Any, Any]] = field(default_factory=list)
    stopped: bool = False
    _validates: bool = field(default=False, init=False)

    def plot(self, ax: Any = None) -> Any:
        """Draw the losses by epoch on Matplotlib's axes `ax`, or on new ones, and return those."""
        if ax is None:
            ax = import_extra("History.plot", "matplotlib.pyplot", "plot").subplots()[1]
        ax.plot(self.epochs, self.loss_curve, ".-", label="training")
        if self.validation_epochs:
            ax.plot(self.validation_epochs, self.validation_loss_curve, ".-", label="validation")
        ax.set(xlabel="epoch", ylabel="loss")
        ax.locator_params(axis="x", integer=True)
        ax.legend()
        return ax

    def __repr__(self) -> str:
        curves = ("loss", self.loss_curve), ("validation loss", self.validation_loss_curve)
        last = "".join(f", {name} {curve[-1]:.4g}" for name, curve in curves if curve)
        return f"<History of {len(self.epochs)} epochs{last}>"
