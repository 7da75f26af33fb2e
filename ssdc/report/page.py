"""The report as one HTML file, which holds its pictures, style and script, and may load nothing."""

import base64
import hashlib
import html
import itertools
import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from string import Template

from ssdc.data.records import Record
from ssdc.diagnostics import count
from ssdc.evaluate.confusion import most_confused
from ssdc.evaluate.score import Evaluation
from ssdc.report import gallery
from ssdc.report.facts import STEPS, Context, Facts
from ssdc.report.findings import Finding
from ssdc.report.suspects import Suspect

MOST_CLASSES = 200  # the weakest
MOST_EPOCHS = 1000
MARK = b'<meta name="generator" content="ssdc">'


def render(
    evaluation: Evaluation, context: Context, facts: Facts, findings: Sequence[Finding], suspects: Sequence[Suspect]
) -> bytes:
    """The findings are plain HTML, so that a mail program shows them. The script builds the rest from the data."""
    template, style, script = (
        resources.files(__package__).joinpath(f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    scored = f"{count(len(evaluation.records), 'image')} of “{evaluation.split}”"
    data = json.dumps(_gather_data(evaluation, context, facts, suspects), separators=(",", ":"))
    page = Template(template).substitute(
        title=html.escape(context.title),
        summary=html.escape(f"mAP {evaluation.map:.3f} ({evaluation.metric}) on {scored}"),
        findings="\n".join(map(_render_finding, findings)),
        style=style,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data.replace("<", "\\u003c"),  # so that no name can close the element that holds it
    )
    return page.encode(errors="replace")  # a file's name may not be UTF-8


def is_report(path: Path) -> bool:
    return path.is_file() and MARK in path.read_bytes()


def _render_finding(finding: Finding) -> str:
    remedy = re.sub(r"`(.*?)`", r"<code>\1</code>", html.escape(finding.remedy))
    return f"<li><b>{html.escape(finding.text)}</b> {remedy}</li>"


def _gather_data(evaluation: Evaluation, context: Context, facts: Facts, suspects: Sequence[Suspect]) -> Facts:
    sample, shown_suspects = context.training_sample, suspects[: gallery.MOST_SUSPECTS]
    name_of = _namer([*evaluation.records, *(suspect.record for suspect in shown_suspects)])
    examples = gallery.find_examples(evaluation)
    cells = evaluation.pairs.count_cells()
    in_matrix = most_confused(cells)
    weakest = sorted(evaluation.classes, key=lambda name: evaluation.classes[name]["ap"])[:MOST_CLASSES]
    return {
        **{key: facts[key] for key in ("threshold", "thresholds", "errors", "sizes")},
        "iou": evaluation.settings.iou,
        "names": evaluation.names,
        "classes": [_describe_class(evaluation, name, facts) for name in weakest],
        "scoredClasses": len(evaluation.classes),
        "matrix": in_matrix,
        "cells": [
            {
                "true": true,
                "detected": detected,
                "count": cells[true, detected],
                "examples": [name_of(evaluation.records[image]) for image in examples[true, detected]],
            }
            for true, detected in itertools.product(in_matrix, repeat=2)
            if cells[true, detected]
        ],
        "images": gallery.show_images(evaluation, examples.values(), name_of),
        "suspects": [gallery.show_suspect(each) | {"image": name_of(each.record)} for each in shown_suspects],
        "allSuspects": len(suspects),
        "searched": [{"split": each.split, "images": len(each.records)} for each in (evaluation, sample) if each],
        "history": context.history[:: 1 + len(context.history) // MOST_EPOCHS],
    }


def _describe_class(evaluation: Evaluation, name: str, facts: Facts) -> Facts:
    curve = evaluation.curves[name]
    detections, hits = curve.count_at(STEPS)
    figures = {"ap": evaluation.classes[name]["ap"], "objects": curve.objects, **facts["costs"][name]}
    return {"name": name, **figures, "detections": detections.tolist(), "hits": hits.tolist()}


def _namer(records: Sequence[Record]) -> Callable[[Record], str]:
    """Images are named from the folder that holds them all, since a report that is mailed should tell no more."""
    common = os.path.commonpath({os.path.abspath(record.picture.path.parent) for record in records})
    return lambda record: str(replace(record.picture, path=Path(os.path.relpath(record.picture.path, common))))
