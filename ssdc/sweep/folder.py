"""A sweep's folder, which remembers its command so that it can be continued."""

import json
import shutil
from pathlib import Path

from ssdc import files, runs
from ssdc.config import overrides
from ssdc.config.load import Request
from ssdc.diagnostics import SsdcError
from ssdc.sweep.trial import LOCK


def resumed(request: Request) -> Request:
    """With `resume=DIR`, the request that began that sweep."""
    if not (named := request.given.get("resume")):
        return request
    path = Path(named, runs.SWEEP)
    if not path.is_file():
        raise SsdcError("no-run", "there is no sweep here to resume", named, help="name the `out` folder of one")
    saved = files.read_json(path, 1)
    added = [word for word in request.words if not word.startswith("resume=")]
    config_dir, config = (Path(saved[key]) if saved[key] else None for key in ("config_dir", "config"))
    return Request([*saved["words"], *added, f"out={named}"], config_dir, config)


def claim(command: str, request: Request, fixed: dict[str, str]) -> Path:
    """A folder that holds a sweep with the same fixed keys is continued."""
    given = request.given
    folder = Path(given["out"]).expanduser() if "out" in given else files.new_folder(Path("runs", "sweep"))
    sources = {"config_dir": str(request.config_dir or ""), "config": str(request.config or "")}
    mark = {"command": command, "fixed": fixed, **sources}
    earlier = files.read_json(folder / runs.SWEEP, 1) if (folder / runs.SWEEP).is_file() else {}
    other = any(earlier[key] != value for key, value in mark.items()) if earlier else (folder / runs.CONFIG).exists()
    if given.get("overwrite", "").lower() == "true":
        for lock in folder.glob(f"*/{LOCK}"):
            shutil.rmtree(lock.parent)
    elif other or folder.is_file():
        raise runs.taken(folder)
    words = [word for word in request.words if overrides.split(word)[0] not in ("out", "overwrite")]
    files.write(folder / runs.SWEEP, json.dumps(mark | {"words": words}, indent=2))
    return folder.absolute()
