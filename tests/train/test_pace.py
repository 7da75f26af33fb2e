from types import SimpleNamespace

import pytest
from helpers import QUICK, error_of

from ssdc import api
from ssdc.config.settings import SettledTrain
from ssdc.train import pace
from ssdc.train.schedule import rate_at
from ssdc.train.team import Team

STEPS_AN_EPOCH = 40


def simulate(monkeypatch, minutes, step_seconds, epochs_done=0, seconds_spent=0):
    """Follow the pace on a clock of our own, with evaluations of 6 seconds. Returns the rates and the time taken."""
    clock = SimpleNamespace(now=seconds_spent)
    monkeypatch.setattr(pace, "time", SimpleNamespace(time=lambda: clock.now))
    settings = SettledTrain(minutes=minutes, epochs=8, batch_size=4, lr=1, backbone_lr_mult=1, eval_every=2)
    timed, rates, epoch = pace.TimedPace(settings, STEPS_AN_EPOCH, Team([]), 0, evaluation_steps=20), [], epochs_done
    is_over = timed.is_over(epoch)
    while not is_over:
        epoch += 1
        for step in timed.steps_of(epoch):
            rates.append(rate_at(step, timed.total_steps, settings))
            clock.now += step_seconds(clock.now)
        is_over = timed.is_over(epoch)
        if is_over or epoch % 2 == 0:
            with timed.evaluating():
                clock.now += 6
    return rates, clock.now


@pytest.mark.parametrize("minutes", [2, 10, 60])
@pytest.mark.parametrize("step_seconds", [lambda now: 0.3, lambda now: 0.2 if now < 50 else 0.5])
def test_the_schedule_ends_as_the_time_does(monkeypatch, minutes, step_seconds):
    rates, seconds = simulate(monkeypatch, minutes, step_seconds)
    assert 0.93 * 60 * minutes < seconds <= 60 * minutes
    assert rates[0] == 1
    assert rates[-1] < 0.02


def test_a_resumed_run_has_only_the_time_that_is_left(monkeypatch):
    rates, seconds = simulate(monkeypatch, 10, lambda now: 0.3, epochs_done=20, seconds_spent=300)
    assert 570 < seconds <= 600
    assert max(rates) == pytest.approx(0.5, abs=0.1)
    assert simulate(monkeypatch, 10, lambda now: 0.3, epochs_done=40, seconds_spent=595) == ([], 595)


def test_a_time_too_short_for_anything_still_gives_a_scored_model():
    words = [word for word in QUICK if not word.startswith("train.epochs")]
    run = api.train(*words, "train.minutes=0.0001", "out=a")
    assert len(run.history) == 1
    assert run.map is not None
    assert len(api.train("resume=a").history) == 1
    assert len(api.train("resume=a", "train.epochs=3").history) == 3


def test_a_run_has_one_length():
    assert error_of(api.train, *QUICK, "train.minutes=1").code == "conflict"
