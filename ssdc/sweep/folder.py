"""A sweep's folder, which remembers its command so that it can be continued."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ssdc import files, outputs, runs
from ssdc.config import overrides
from ssdc.config.load import Request
from ssdc.config.schema import typed
from ssdc.diagnostics import SsdcError
from ssdc.outputs import Output
from ssdc.sweep import results, trial

RESULTS = (results.TABLE, results.PLOT)
HYDRAS_FILES = ("multirun.yaml", "optimization_results.yaml")
TRIAL_FILES = (
    *runs.TRAINING_FILES,
    *runs.SYMBOL_FILES,
    *(results.RECORD, trial.LOG),
    *(trial.LOCK, runs.LOCK, outputs.LEDGER),
)


@dataclass(frozen=True)
class Saved:
    """What a sweep was asked for. Two that differ only in what they sweep over are equal, and share a folder."""

    command: str
    fixed: dict[str, str]
    config_dir: str
    config: str
    words: tuple[str, ...] = field(compare=False)


def recall_request(request: Request) -> Request:
    """With `resume=DIR`, the request that began that sweep."""
    if not (named := request.given.get("resume")):
        return request
    saved = _read_saved(runs.latest(Path(named).expanduser(), runs.SWEEP))
    if not saved:
        raise SsdcError("no-run", "there is no sweep here to resume", named, help="name the `out` folder of one")
    added = [word for word in request.words if not word.startswith("resume=")]
    config_dir, config = (Path(path) if path else None for path in (saved.config_dir, saved.config))
    return Request([*saved.words, *added, f"out={named}"], config_dir, config)


@contextmanager
def claim(command: str, request: Request, fixed: dict[str, str]) -> Iterator[Path]:
    """Hold the sweep's folder, and yield the one to work in. A sweep with the same fixed keys is continued."""
    given = request.given
    folder = Path(given["out"]).expanduser() if "out" in given else files.new_folder(Path("runs", "sweep"))
    words = tuple(word for word in request.words if overrides.split(word)[0] not in ("out", "overwrite"))
    asked = Saved(command, fixed, str(request.config_dir or ""), str(request.config or ""), words)
    Output(folder).check()
    folder.mkdir(parents=True, exist_ok=True)
    with runs.lock(folder):
        overwrite = given.get("overwrite", "").lower() == "true"
        workplace = _start_again(folder) if overwrite else _continue(folder, asked)
        Output(workplace, overwrite=True).write({runs.SWEEP: json.dumps(asdict(asked), indent=2)})
        yield workplace.absolute()


def finish(workplace: Path) -> Path:
    """Let a sweep that has results take the place of the one that it replaces. Returns where its files now are."""
    folder = runs.home(workplace)
    if folder == workplace or not any(each.status == "ok" for each in results.read_all(workplace)):
        return workplace
    old_files = [Path(old.name, name) for old in _trial_folders(folder) for name in TRIAL_FILES]
    if Output(folder).owns(results.PLOT):
        old_files.append(Path(results.PLOT))
    runs.finish_replacement(workplace, old_files)
    results.write_table(folder)
    return folder


def _start_again(folder: Path) -> Path:
    names = (runs.SWEEP, *RESULTS, *HYDRAS_FILES)
    Output(folder, overwrite=True).check(names)
    is_occupied = _trial_folders(folder) or any((folder / name).exists() for name in (*names, runs.REPLACEMENT))
    return runs.begin_replacement(folder) if is_occupied else folder


def _continue(folder: Path, asked: Saved) -> Path:
    workplace = runs.latest(folder, runs.SWEEP)
    earlier, output = _read_saved(workplace), Output(workplace)
    if not earlier:
        if (folder / runs.CONFIG).exists():
            raise runs.taken_error(folder)
        output.check((runs.SWEEP, *RESULTS, *HYDRAS_FILES))
    elif earlier != asked:
        raise runs.taken_error(folder)
    else:
        if not output.has_written(runs.SWEEP):  # a sweep of ssdc 0.1.0, which kept no ledger
            output.adopt(RESULTS)
        output.check(RESULTS)
    return workplace


def _read_saved(folder: Path) -> Saved | None:
    """What the sweep in this folder was asked for. A file of that name may also be the user's."""
    try:
        return typed(Saved, files.read_json(folder / runs.SWEEP, results.RECORD_MB), "")
    except SsdcError:
        return None


def _trial_folders(folder: Path) -> list[Path]:
    named_like_one = [path for path in folder.iterdir() if trial.FOLDER_NAME.fullmatch(path.name)]
    marks = (results.RECORD, trial.LOCK, runs.METRICS)
    return [path for path in named_like_one if any((path / mark).exists() for mark in marks)]
