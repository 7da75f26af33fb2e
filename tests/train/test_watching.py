import struct
from pathlib import Path

import pytest
from helpers import QUICK

from ssdc import api, runs
from ssdc.train import folder as run_folder


def read_events(path):
    """Each record is its length, a checksum, an event and another checksum."""
    from tensorboardX.proto.event_pb2 import Event

    content = path.read_bytes()
    while content:
        (length,) = struct.unpack_from("<Q", content)
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        yield from ((value.tag, event.step, value.simple_value) for value in event.summary.value)


def test_curves_and_events_follow_each_epoch_and_a_resume(monkeypatch):
    pytest.importorskip("tensorboardX")
    save_epoch, curves = run_folder.save_epoch, set()

    def watch(folder, model, progress):
        save_epoch(folder, model, progress)
        curves.add((folder / runs.CURVES).read_bytes())
        if len(progress.history) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(run_folder, "save_epoch", watch)
    with pytest.raises(KeyboardInterrupt):
        api.train(*QUICK, "train.tensorboard=true", "out=o")
    run = api.train("resume=o")
    assert len(curves) == 2
    tags = {"train/loss": "loss", "val/map": "map"}
    wanted = [(tag, line["epoch"], pytest.approx(line[key])) for tag, key in tags.items() for line in run.history]
    assert sorted(read_events(Path("o", runs.EVENTS))) == wanted
