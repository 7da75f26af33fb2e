from helpers import RELEASED

from ssdc import api


def test_a_cap_that_costs_only_faint_scores_gets_no_notice():
    def notices(cap):
        detector = api.load(RELEASED / "run/best.safetensors", f"detect.keep_top_k={cap}")
        assert len(detector(RELEASED / "shapes.png", threshold=0.001)) == cap
        return detector.list_notices()

    assert notices(1)
    assert not notices(20)
