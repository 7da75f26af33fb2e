"""Output folders: a new one by default, and never another run's unasked."""

from pathlib import Path

from ssdc import files
from ssdc.config import yaml_files
from ssdc.config.load import stored
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError

CONFIG = "config.yaml"
METRICS = "metrics.jsonl"
BEST = "best.safetensors"
LAST = "last.safetensors"
SWEEP = "sweep.json"


def config_text(settings: Settings) -> str:
    return yaml_files.dump(stored(settings))


def check_free(settings: Settings, same_config: str | None = None) -> None:
    """Refuse an `out` that holds another run. A folder whose only mark is `same_config` holds this one."""
    if not settings.out:
        return
    folder = Path(settings.out).expanduser()
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise SsdcError("exists", "this is a file, not a folder", folder, help="choose another folder with out=DIR")
    trained = any((folder / name).exists() for name in (METRICS, BEST, LAST, SWEEP))
    other = (folder / CONFIG).exists() and (folder / CONFIG).read_bytes() != (same_config or "").encode()
    if (trained or other) and not settings.overwrite:
        raise taken(folder)


def taken(folder: Path) -> SsdcError:
    resume = f"continue it with resume={folder}, " if (folder / METRICS).exists() else ""
    remedy = f"choose another out, {resume}or replace it with overwrite=true"
    return SsdcError("exists", "this folder holds another run", folder, help=remedy)


def folder_for(settings: Settings, parent: str) -> Path:
    if not settings.out:
        return files.new_folder(Path(parent, Path(settings.network.name).name))
    folder = Path(settings.out).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder
