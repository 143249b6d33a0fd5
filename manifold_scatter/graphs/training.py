"""The one training loop: Adam, early stopping on validation data, seeds and progress."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..progress import task
from .networks.checks import below, one_of, whole


@dataclass(frozen=True)
class Schedule:
    """How to train. Every ``train_*`` function takes these as keyword arguments.

    Attributes
    ----------
    epochs : int
        At most so many.
    patience : int
        Stop after this many epochs in which neither the validation loss nor its score improved.
    keep : ``"score"`` or ``"loss"``
        Which of the two picks the epoch whose weights are kept; the other breaks ties.
    learning_rate, weight_decay : float
        Adam's.
    decay : ``"all"`` or ``"first"``
        The layers whose weights decay.
    seed : int
        Decides dropout and batches. Initial weights are drawn when a model is built.
    """

    epochs: int = 200
    patience: int = 100
    keep: str = "score"
    learning_rate: float = 0.01
    weight_decay: float = 5e-4
    decay: str = "all"
    seed: int = 0

    def __post_init__(self) -> None:
        whole("epochs", self.epochs)
        whole("patience", self.patience)
        whole("seed", self.seed, 0, 2**63 - 1)
        one_of("keep", self.keep, ("score", "loss"))
        one_of("decay", self.decay, ("all", "first"))
        below("learning_rate", self.learning_rate)
        below("weight_decay", self.weight_decay)

    @classmethod
    def of(cls, options: dict[str, Any], **defaults: Any) -> "Schedule":
        """A schedule from a user's keyword arguments, over a task's own defaults."""
        for name in options:
            one_of("a training option", name, [entry.name for entry in fields(cls)])
        return cls(**defaults | options)


@dataclass
class History:
    """One entry per epoch, and the epoch whose weights were kept, counted from zero."""

    training_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_score: list[float] = field(default_factory=list)
    best_epoch: int = 0

    @property
    def score(self) -> float:
        """The validation score of the kept weights; NaN without validation data."""
        return self.validation_score[self.best_epoch] if self.validation_score else math.nan


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, such as to build a model, and restore its state afterwards."""
    cards = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(cards):
        torch.default_generator.manual_seed(whole("seed", seed, 0, 2**63))
        if cards:
            torch.cuda.manual_seed_all(seed)
        yield


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """No dropout and no gradients inside the block."""
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)


def fit(
    model: nn.Module,
    losses: Callable[[], Iterable[Tensor]],
    validate: Callable[[], tuple[float, float]] | None,
    schedule: Schedule,
) -> History:
    """Train ``model``, and leave it at its best epoch, ready to predict.

    ``losses()`` yields the loss of each batch of one epoch; a step is taken after each.
    ``validate()`` returns a loss and a score, the higher the better. Without it, all epochs are
    run and the last is kept.
    """
    optimizer = torch.optim.Adam(
        _parameter_groups(model, schedule), schedule.learning_rate, fused=True
    )
    history, state = History(), model.state_dict()
    kept, best, last_gain = None, (-math.inf, -math.inf), 0
    lowest, highest = math.inf, -math.inf
    with seeded(schedule.seed), task("Training", schedule.epochs) as advance:
        for epoch in range(schedule.epochs):
            history.training_loss.append(_run_epoch(model, losses, optimizer, epoch))
            advance(1)
            model.eval()
            if validate is None:
                history.best_epoch = epoch
                continue
            with torch.no_grad():
                loss, score = validate()
            history.validation_loss.append(loss)
            history.validation_score.append(score)
            if (rank := (score, -loss) if schedule.keep == "score" else (-loss, score)) > best:
                best, history.best_epoch = rank, epoch
                kept = {name: values.clone() for name, values in state.items()}
            if loss < lowest or score > highest:
                lowest, highest, last_gain = min(loss, lowest), max(score, highest), epoch
            elif epoch - last_gain >= schedule.patience:
                break
    if kept is not None:
        model.load_state_dict(kept)
    optimizer.zero_grad()
    return history


def _run_epoch(
    model: nn.Module,
    losses: Callable[[], Iterable[Tensor]],
    optimizer: torch.optim.Optimizer,
    epoch: int,
) -> float:
    model.train()
    values = []
    with torch.enable_grad():
        for loss in losses():
            values.append(loss.detach())  # read once per epoch: a device need not wait for the host
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    mean = torch.stack(values).mean().item()
    if not math.isfinite(mean):
        raise InputError(
            f"the training loss is {mean} in epoch {epoch + 1}; "
            "lower the learning rate, or scale the features"
        )
    return mean


def _parameter_groups(model: nn.Module, schedule: Schedule) -> list[dict[str, Any]]:
    decaying = model
    if schedule.decay == "first":
        stacks = (module for module in model.modules() if isinstance(module, nn.ModuleList))
        decaying = next(stacks, [model])[0]
    chosen = set(decaying.parameters())
    groups = [
        {"params": [p for p in model.parameters() if (p in chosen) == decays], "weight_decay": rate}
        for decays, rate in ((True, schedule.weight_decay), (False, 0.0))
    ]
    return [group for group in groups if group["params"]]
