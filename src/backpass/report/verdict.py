"""What a report says first: how good the model is, and what looks wrong."""

from collections.abc import Iterator

import numpy as np

from backpass.report.findings import Findings
from backpass.tabular import second_order
from backpass.tabular.leaks import giveaway_note, later_note
from backpass.tabular.metrics import loss_key, score_name
from backpass.tabular.seen import SEEN_NOTE
from backpass.wording import figure, short

NAME = 60  # characters
LEAST_SKILL = 0.02  # the share of the constant's loss below which a model's gain is of no use
FEW_ROWS = 100
RISE = 0.1  # of the validation loss above its lowest
GAP = 0.25  # between the validation and training losses, as a share of the first epoch's
STILL_FALLING = 0.02  # of the validation loss, over the last tenth of the epochs
FEW_EPOCHS = 5  # with fewer, any fall counts
NOTICEABLE = 0.01  # of the first epoch's loss; a smaller change is noise near a perfect fit
SHIFT = 1.5  # the factor between the loss on new rows and in training that sampling seldom gives
MAX_IDLE = 0.5  # of a layer, dead or saturated
MIN_CLASS_ROWS = 5


def headline(findings: Findings) -> str:
    ours, constant, skill = findings.scores["model"], findings.scores["baseline"], findings.skill
    rows = f"{findings.scores['rows']:,} {'held-out ' * findings.from_training}rows"
    rows += " (as weighted)" * bool(np.ptp(findings.weights))
    if findings.task == "regression":
        text = f"On {rows} the model is off by {figure(ours['mae'])} on average, against "
        text += f"{figure(constant['mae'])} for a constant prediction."
    else:
        text = f"The model gets {ours['accuracy']:.1%} of {rows} right, against {constant['accuracy']:.1%} "
        text += "for always giving the commonest answer."
    if not (skill and skill.interval) or skill.interval[0] <= 0 <= skill.interval[1]:
        return text
    name = "balanced error" if skill.key == "balanced_accuracy" else score_name(skill.key)
    value, *ends = (np.floor(100 * abs(x)) for x in (skill.value, *skill.interval))
    direction = "lower" if skill.value >= 0 else "higher"
    return f"{text} Its {name} is {value:,.0f}% {direction} ({min(ends):,.0f}% to {max(ends):,.0f}%)."


def warnings(findings: Findings) -> list[str]:
    """The gravest come first."""
    return [text for check in (_scores, _training, _classes, _layers) for text in check(findings)]


def _sentence(note: str) -> str:
    return f"{note[0].upper()}{note[1:]}."


def _scores(findings: Findings) -> Iterator[str]:
    yield from map(_sentence, [SEEN_NOTE] * findings.were_seen + list(map(giveaway_note, findings.giveaways)))
    low, high = (findings.skill and findings.skill.interval) or (-np.inf, np.inf)
    if low <= 0 and high < LEAST_SKILL:
        yield "The model is no better than a constant prediction. The columns may say little of the target."
    elif low <= 0 and findings.skill:
        yield "These rows are too few to tell whether the model is better than a constant prediction."
    if (rows := findings.scores["rows"]) < FEW_ROWS:
        yield f"The scores rest on only {rows} row(s), so other rows may give quite different ones."
    key = loss_key(findings.scores["model"])
    now, then = findings.scores["model"][key], findings.summary["metrics"]["model"][key]
    if "later" in findings.scores:
        yield _sentence(later_note(findings.summary["metrics"]))
    if not findings.from_training and rows >= FEW_ROWS and key in findings.intervals and then:
        beside = (
            f"The {score_name(key)} is {figure(now)} here and was {figure(then)} on held-out training rows."
        )
        low, high = findings.intervals[key]
        if now > SHIFT * then and low > then:
            yield f"{beside} These rows may differ from those that the model learned from."
        elif then > SHIFT * now and high < then and not findings.were_seen:
            yield f"{beside} If the model was trained on these rows, the scores flatter it."


def _training(findings: Findings) -> Iterator[str]:
    summary = findings.summary
    if next(iter(summary["kinds"]), None) in second_order.KINDS:  # whose epochs each have other penalties
        return
    training, validation = np.array([summary["training_loss"], summary["validation_loss"]], float)
    epochs, planned = len(training), summary["planned_epochs"]
    if epochs < planned:
        yield (
            f"Training was stopped after {epochs} of {planned} epochs, before the learning rate "
            "had come down."
        )
    if np.isnan(validation).any():
        return
    last, lowest, noticeable = validation[-1], validation.min(), NOTICEABLE * training[0]
    if last - lowest > max(RISE * lowest, noticeable):
        yield (
            f"The later epochs overfit: the validation loss was lowest at epoch {validation.argmin() + 1} "
            f"of {epochs}. The networks are kept as they were before they got worse, "
            "but more rows or dropout may do better."
        )
    elif last > 2 * training[-1] and last - training[-1] > GAP * training[0]:
        yield (
            f"The networks overfit: the loss is {figure(training[-1])} on their training rows and "
            f"{figure(last)} on others. The scores allow for that, but more rows or dropout may do better."
        )
    earlier = validation[-1 - max(1, epochs // 10)] if epochs > 1 else np.inf
    is_falling = epochs < FEW_EPOCHS or earlier - last > max(STILL_FALLING * last, noticeable)
    if epochs == planned and last == lowest and is_falling:
        yield (
            f"Training ended too early: the validation loss was still falling at epoch {epochs}. "
            "Try more epochs."
        )


def _classes(findings: Findings) -> Iterator[str]:
    if findings.task != "classification":
        return
    Y, count = findings.Y, len(findings.classes)
    if strangers := np.count_nonzero(Y < 0):
        yield f"{strangers:,} row(s) have a class that the model does not know, and count as wrong."
    actual, given = (np.bincount(x, minlength=count) for x in (Y[Y >= 0], findings.predicted.argmax(axis=1)))
    if len(ignored := np.flatnonzero((actual >= MIN_CLASS_ROWS) & (given == 0))):
        listed = ", ".join(f'"{short(findings.classes[code], NAME)}"' for code in ignored[:5])
        more = f" or {len(ignored) - 5:,} more" if len(ignored) > 5 else ""
        yield (
            f"The model never predicts {listed}{more}. Use its probabilities, or train with balanced classes."
        )


def _layers(findings: Findings) -> Iterator[str]:
    for state in "dead", "saturated":
        shares = [getattr(layer, state) or 0 for layer in findings.layers]
        if max(shares) > MAX_IDLE and findings.shuffled_rows >= FEW_ROWS:  # few rows turn few units on
            yield f"Layer {np.argmax(shares) + 1} is {max(shares):.0%} {state}. Try a lower learning rate."
