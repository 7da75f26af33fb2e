"""From what the user named to images, video files and streams."""

import logging
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

from ssdc.data.tree import Tree
from ssdc.detect.stopping import until
from ssdc.detect.video import VideoReader
from ssdc.diagnostics import SsdcError, suggest
from ssdc.model.inputs import MeasuredImage

log = logging.getLogger(__name__)
VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv", ".ts", ".mts", ".flv")
STANDARD_INPUT = "-"
SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp")
CAMERA = re.compile(r"camera:([0-9]{1,4})")
URL = re.compile(r"([A-Za-z][A-Za-z0-9]+)://(.*)", re.DOTALL)
LOGIN = re.compile(r"^[^/?#]*@")
# The host ends at the first of `/?#`. If that leaves it a port that is no number, it is half of a password.
BROKEN_LOGIN = re.compile(r"[^/?#@:\[]*:(?!\d+[/?#])[^/?#@]*[/?#].*@", re.DOTALL)


class Stream(NamedTuple):
    """A source that is no file."""

    address: str
    name: str  # the address without any user and password, for output
    label: str  # for the names of files
    camera: int | None = None

    @classmethod
    def parse(cls, word: str) -> Self | None:
        if word == STANDARD_INPUT:
            return cls(word, word, "stdin")
        if camera := CAMERA.fullmatch(word):
            return cls(word, word, f"camera{camera[1]}", int(camera[1]))
        if not (url := URL.fullmatch(word)):
            return None
        scheme, rest = url[1].lower(), url[2]
        if BROKEN_LOGIN.match(rest):
            message, remedy = "the password has a /, ? or # in it", "write those as %2F, %3F and %23"
            raise SsdcError("bad-stream", message, f"{scheme}://{rest.rpartition('@')[2]}", help=remedy)
        public = LOGIN.sub("", rest)
        if scheme not in SCHEMES:
            remedy = suggest(scheme, SCHEMES, "{}://")
            raise SsdcError("bad-stream", "this kind of address cannot be read", f"{scheme}://{public}", help=remedy)
        label = "-".join(re.findall(r"[A-Za-z0-9.]+", public.partition("?")[0]))[:80]
        return cls(f"{scheme}://{rest}", f"{scheme}://{public}", label)


@dataclass
class Sources:
    images: dict[Path, MeasuredImage] = field(default_factory=dict)
    videos: list[Path] = field(default_factory=list)
    streams: list[Stream] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        return [*self.images, *self.videos]

    def add_file(self, path: Path) -> None:
        """A bad one is found here, before any work is done."""
        if path.suffix.lower() not in VIDEO_SUFFIXES:
            self.images[path] = MeasuredImage.of(path)
        elif path not in self.videos:
            VideoReader(path).close()
            self.videos.append(path)


def gather(inputs: Sequence[str | PathLike[str]], output_folders: Sequence[Path], stop: threading.Event) -> Sources:
    """A bad file is an error if it is named, and is skipped if it is in a folder."""
    if not inputs:
        remedy = "name images, folders, videos, a stream's URL or camera:0 after the model"
        raise SsdcError("usage", "there is nothing to detect in", help=remedy)
    sources = Sources()
    for word in dict.fromkeys(inputs):
        named = Path(word)
        if isinstance(word, str) and (stream := Stream.parse(word)):
            sources.streams.append(stream)
        elif not named.exists():
            remedy = (
                "name a camera by its number, as in camera:0"
                if named.name.partition(":")[0] == "camera"
                else "check the path"
            )
            raise SsdcError("missing-file", "there is no such file or folder", named, help=remedy)
        elif not named.is_dir():
            sources.add_file(named)
        else:
            for path in until(stop, _list_folder(named, output_folders)):
                try:
                    sources.add_file(path)
                except SsdcError as error:
                    log.warning("%s: %s; skipped it", path, error.message)
    if not (sources.files or sources.streams or stop.is_set()):
        raise SsdcError("no-images", "there is no image or video that can be read", inputs[0], help="check the path")
    return sources


def _list_folder(folder: Path, output_folders: Sequence[Path]) -> list[Path]:
    tree = Tree(folder)
    paths = [*tree.images(), *tree.files(*VIDEO_SUFFIXES)]
    if not paths:
        raise SsdcError("no-images", "the folder holds no images or videos", folder, help="check the path")
    for output in map(Path.resolve, output_folders):
        if folder.resolve() in output.parents:  # earlier output is not input
            paths = [path for path in paths if output not in path.resolve().parents]
    return paths
