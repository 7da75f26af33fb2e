import logging

import pytest

from ssdc.train import forecast


@pytest.mark.parametrize(("steps", "told"), [(40, None), (1220, "10 min"), (18_020, "2.5 hours")])
def test_the_time_left_is_told_once_from_the_pace_after_a_slow_start(steps, told, monkeypatch, caplog):
    clock = [0.0]
    monkeypatch.setattr(forecast.time, "monotonic", lambda: clock[0])
    run = forecast.Forecast(work=steps)
    with caplog.at_level(logging.INFO, "ssdc"):
        for step in range(1, 41):
            clock[0] += 20 if step == 1 else 0.5
            run.note_step(step)
    assert [told in message for message in caplog.messages] == ([True] if told else [])
