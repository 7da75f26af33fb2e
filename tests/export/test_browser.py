import re
from pathlib import Path

import pytest
from helpers import RELEASED, ROOT, needs
from PIL import Image
from serving import needs_chromium, run_in_chromium

from ssdc import api

EXAMPLE = ROOT / "examples/browser"
USE_THE_PAGE = """
const frame = Object.assign(document.createElement("iframe"), {src: "example/index.html"});
await new Promise(loaded => document.body.append(Object.assign(frame, {onload: loaded})));
const page = frame.contentDocument;
for (const [id, name] of [["model", "m.onnx"], ["photo", "photo.png"]]) {
  const chosen = new DataTransfer();
  chosen.items.add(new File([await (await fetch(name)).blob()], name));
  Object.assign(page.getElementById(id), {files: chosen.files}).dispatchEvent(new Event("change"));
}
const status = page.getElementById("status");
await new Promise(changed => new MutationObserver(changed).observe(status, {childList: true}));
return [status.textContent, ...[...page.querySelectorAll("li")].map(item => item.textContent)];
"""


@needs_chromium
@needs("onnx", "onnxruntime")
@pytest.mark.skipif(not (EXAMPLE / "node_modules").exists(), reason="needs `npm install` in examples/browser")
def test_the_example_page_finds_what_ssdc_does(trained):
    Path("example").symlink_to(EXAMPLE)
    api.export(trained.best, "detect.vote_threshold=0.6", out="m.onnx")
    Image.open(RELEASED / "shapes.png").resize((96, 96)).save("photo.png")
    wanted = api.load("m.onnx", "backend=onnxruntime")("photo.png")
    status, *items = run_in_chromium(USE_THE_PAGE)
    assert wanted and status.startswith(f"Found {len(wanted)} in")
    for item, (name, score, box) in zip(items, wanted, strict=True):
        shown_name, shown_score, *corners = re.split(" at |, | ", item)
        assert (shown_name, float(shown_score)) == (name, pytest.approx(score, abs=0.01))
        assert list(map(int, corners)) == pytest.approx(box, abs=0.6)
