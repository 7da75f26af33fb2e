"""The settings of a run that is new, fine-tuned or resumed."""

from dataclasses import replace
from pathlib import Path

from ssdc import runs
from ssdc.config.load import Request
from ssdc.config.settings import Settings, Train
from ssdc.diagnostics import SsdcError
from ssdc.model import file
from ssdc.model.file import Model
from ssdc.prepare.carrying import inherit_from
from ssdc.train.folder import find_resumed

OF_THE_MACHINE = ("accumulate", "workers", "cache_mb", "features_mb", "stall_seconds", "precision", "compile")
OF_THE_SCHEDULE = ("epochs", "minutes", "patience", "lr", "eval_every")
FREE_ON_RESUME = (
    "backend",
    "device",
    "threads",
    "overwrite",
    "train.tensorboard",
    *(f"train.{key}" for key in OF_THE_MACHINE + OF_THE_SCHEDULE),
)
SETTLED_AT_THE_START = ("epochs", "batch_size", "lr", "eval_every")


def settings_for(request: Request) -> tuple[Settings, Model | None]:
    """The settings, and the model that training is to start from, if `init` names one."""
    _check_one_length(request)
    settings = _settings_to_resume(request) if "resume" in request.given else request.settings()
    if "train.minutes" not in request.given and {"train.epochs", "train.iterations"} & _find_set_keys(request):
        settings = replace(settings, train=replace(settings.train, minutes=None))  # that of a saved config gives way
    if not settings.init or (settings.resume and (Path(settings.resume) / runs.LAST).exists()):
        return settings, None
    path = Path(settings.init).expanduser().absolute()
    earlier = file.load(path)
    name = earlier.settings.network.name
    if request.given.get("network", name) == name and not request.config and not settings.resume:
        request = request.keeping(request.given.keys() - {"network"})
        settings = inherit_from(earlier, request.with_default("recipe", settings.recipe))
    return replace(settings, init=str(path)), earlier


def _check_one_length(request: Request) -> None:
    keys = _find_set_keys(request)
    for other in ("train.epochs", "train.iterations"):
        if {"train.minutes", other} <= keys:
            message = f"`train.minutes` and `{other}` both set the length of the run"
            raise SsdcError("conflict", message, "train.minutes", help="leave one of them out")


def _find_set_keys(request: Request) -> set[str]:
    return {key for key, value in request.given.items() if value not in ("", "null")}


def _settings_to_resume(request: Request) -> Settings:
    given, typed = request.given, request.keeping(("resume", "dataset.root")).alone()
    folder = find_resumed(typed.resume or "")
    request = replace(request, config=folder / runs.CONFIG)
    settings = request.keeping(FREE_ON_RESUME).settings()

    # The command that began the run may be typed again; what it may not do is change the run.
    chosen = {"network": settings.network.name, "dataset": settings.dataset.format, "recipe": settings.recipe}
    for key in given.keys() - {*FREE_ON_RESUME, "resume", "dataset.root", "out", "init"}:
        if key in chosen:
            same = chosen[key] == given[key]
        else:
            same = request.keeping((*FREE_ON_RESUME, key)).settings() == settings
        if not same:
            remedy = "leave it out, or start a new run from this one with init=MODEL"
            raise SsdcError("conflict", f"a run keeps its `{key}` when it resumes", key, help=remedy)

    root = str(Path(typed.dataset.root).expanduser().absolute()) if typed.dataset.root else settings.dataset.root
    train = settings.train
    if "train.epochs" in given and train.epochs:
        train = replace(train, iterations=None)
    train = _fill_unset(train, folder / runs.CONFIG)
    return replace(settings, resume=str(folder), dataset=replace(settings.dataset, root=root), train=train)


def _fill_unset(train: Train, config: Path) -> Train:
    """A null leaves a value to ssdc, which chose it when the run began."""
    unset = [name for name in SETTLED_AT_THE_START if getattr(train, name) is None]
    if not unset:
        return train
    own = Request(config=config).settings().train
    for name in unset:
        if getattr(own, name) is None:
            raise SsdcError("missing-key", f"the run's config lacks `train.{name}`", config, help="write it back in")
    return replace(train, **{name: getattr(own, name) for name in unset})
