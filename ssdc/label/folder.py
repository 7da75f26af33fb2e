"""The folder that model-labelled images go to. No label of the user's is ever replaced, whatever they ask."""

from collections.abc import Sequence
from pathlib import Path

from ssdc import outputs
from ssdc.data import convert
from ssdc.data.records import Dataset
from ssdc.diagnostics import SsdcError
from ssdc.outputs import Output

NOTICE_FILE = "README.md"
NOTICE = """\
# Model-labelled images

The boxes here were drawn by a model, {model}, through `ssdc label`. It kept scores over {threshold:.2f}.
Correct them before you train on them: it misses objects, and finds some that are not there.

{steps}
"""
STEPS = {
    "coco": "Import `annotations/instances_train.json` as COCO, with the images in `images/train`.",
    "yolo": "The labels are in `labels/train`, and `data.yaml` names their classes.",
    "voc": "Open `JPEGImages` with `Annotations` as the folder of labels.",
    "cvat": "In CVAT, create a task from the images in `images/train`, with `cvat_labels.json` as its raw labels.\n"
    "Then upload `annotations.xml` as CVAT 1.1.",
    "labelstudio": "Start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and\n"
    "LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT set to this folder. Create a project with `labelling_config.xml`\n"
    "as its interface, add `images` as local storage without syncing it, and import `train.json`.",
    "labelme": "Run `labelme train` in this folder. It saves your corrections in place.",
}


def check_free(out: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    output = Output(out)
    output.check()
    for named in inputs:
        if out.resolve().is_relative_to(named.resolve()) or named.resolve().is_relative_to(out.resolve()):
            message = f"the model's labels would be mixed with `{named}`, which is being labelled"
            raise SsdcError("exists", message, out, help="give --out a folder beside it")
    present = set(outputs.files_under(out)) - {Path(outputs.LEDGER)}
    if present and not overwrite:
        raise SsdcError("exists", "this is not a new or empty folder", out, help="choose another with --out")
    if present and not (output.owns(NOTICE_FILE) and present <= set(output.own_files())):
        message = "this folder holds more than a model's unchanged labels, and `label` never replaces yours"
        raise SsdcError("exists", message, out, help="choose another with --out")


def write(dataset: Dataset, to: str, out: Path, threshold: float) -> Dataset:
    """Returns the dataset with its images at their places within `out`."""
    with Output(out).superseding() as scratch:
        written = convert.write(dataset, to, scratch)
        notice = NOTICE.format(model=dataset.made_by, threshold=threshold, steps=STEPS[to])
        (scratch / NOTICE_FILE).write_text(notice, "utf-8")
    return written
