"""One turn of the labelling loop against picking at random. The aquarium's true labels stand for the corrections."""

import random
import shutil

import yaml

from benchmarks.measuring import SSDC, Row, run

IMAGES_A_ROUND = 50
SHORT_RUN = ("backend=torch", "threads=1", "train.iterations=350", "train.eval_every=1000")


def copy_labelled(images, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for image in images:
        shutil.copy(image, folder)
        shutil.copy(image.parent.parent / "labels" / f"{image.stem}.txt", folder)


def train_round(places, root, folders, *words):
    data = f"dataset.root={root}", f"dataset.train={'+'.join(folders)}", "dataset.val=valid"
    model, _ = places.train(f"labelling-{folders[-1]}", *data, *SHORT_RUN, *words)
    scores = run(*SSDC, "eval", model, "eval.metric=coco", "threads=1", "--json").json()
    return model, f"{scores['map50']:.3f} / {scores['map']:.3f}"


def count_boxes(folder):
    return str(sum(len(path.read_text().splitlines()) for path in folder.glob("*.txt")))


def measure(places):
    aquarium, root = places.data / "aquarium", places.out / "labelling-data"
    shutil.rmtree(root, ignore_errors=True)
    images = sorted((aquarium / "train/images").glob("*.jpg"))
    random.Random(0).shuffle(images)
    first, pool = images[:IMAGES_A_ROUND], images[IMAGES_A_ROUND:]
    copy_labelled(first, root / "first")
    copy_labelled((aquarium / "valid/images").glob("*.jpg"), root / "valid")
    (root / "classes.txt").write_text("\n".join(yaml.safe_load((aquarium / "data.yaml").read_text())["names"]))
    model, score = train_round(places, root, ["first"])
    yield Row(f"mAP50 / mAP50-95 from {IMAGES_A_ROUND} images", score)

    to_correct = "--to", "yolo", "--out", places.out / "labelling-to-correct", "overwrite=true"
    labelled = run(*SSDC, "label", model, *pool, "--pick", IMAGES_A_ROUND, *to_correct, "threads=1", "--json").json()
    picked = {image["image"] for image in labelled["images"]}
    copy_labelled([image for image in pool if str(image) in picked], root / "picked")
    copy_labelled(pool[:IMAGES_A_ROUND], root / "random")
    ways = "picked", "random"
    scores = [train_round(places, root, ["first", way], f"init={model}")[1] for way in ways]
    yield Row(f"With {IMAGES_A_ROUND} more, picked against random", *scores)
    yield Row("Boxes in those, picked against random", *(count_boxes(root / way) for way in ways))
