"""What a sweep costs over plain training, and what parallel trials and early stopping save."""

from benchmarks.measuring import SSDC, Row, compared, run


def measure(places):
    train = [*SSDC, "train", "network=tiny", "dataset=shapes", f"out={places.out / 'sweep'}", "overwrite=true"]
    short = [*train, "train.epochs=5"]
    single = run(*short, f"out={places.out / 'single'}").seconds
    in_turn = run(*short, "-m", "seed=1,2").seconds
    yield Row(
        "A trial of a two-trial sweep, against `train`",
        f"{in_turn / 2:.1f} s",
        f"{single:.1f} s",
        f"{in_turn / 2 / single - 1:+.0%}",
    )
    yield compared(
        "Two trials side by side, against in turn",
        run(*short, "-m", "seed=1,2", "hydra/launcher=joblib").seconds,
        in_turn,
        "s",
    )

    brief = [*train, "-m", "train.epochs=1", "dataset.train_images=16", "dataset.val_images=4"]
    many, few = (run(*brief, f"seed=range({count})").peak_mb for count in (20, 2))
    yield Row("Peak memory of twenty trials, against two", f"{many:.0f} MB", f"{few:.0f} MB")

    rates = [*train, "-m", "--json", "data_shape=64", "train.epochs=20", "train.lr=0.004,0.3"]
    stopping, full = run(*rates, "train.patience=3"), run(*rates)
    best = [each.json()[0]["figures"]["map"] for each in (stopping, full)]
    yield compared(
        f"`train.patience=3` over a good and a bad rate (best mAP {best[0]:.3f}, against {best[1]:.3f})",
        stopping.seconds,
        full.seconds,
        "s",
    )
