import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import error_of
from PIL import ExifTags, Image, ImageOps

from ssdc.data import images
from ssdc.data.records import Picture


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("L", "a.JPG"),
        ("LA", "a.png"),
        ("RGBA", "a.png"),
        ("CMYK", "a.jpg"),
        ("CMYK", "a.tif"),
        ("P", "a.gif"),
        ("RGB", "a.webp"),
    ],
)
def test_any_mode_loads_as_rgb(mode, name):
    original = Image.new("RGB", (32, 16), (204, 102, 51)).convert(mode)
    original.save(name)
    assert images.measure(Picture(Path(name))) == (16, 32)
    np.testing.assert_allclose(
        images.decode(Picture(Path(name))), np.asarray(original.convert("RGB")).astype(int), atol=4
    )


def test_sixteen_bits():
    Image.fromarray(np.full((4, 6), 0x8000, np.uint16)).save("a.png")
    assert images.decode(Picture(Path("a.png"))).tolist() == [[[128] * 3] * 6] * 4


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
def test_images_load_as_they_are_displayed(name, orientation):
    pixels = np.zeros((32, 64, 3), np.uint8)
    pixels[:16, :16] = 255
    stored = Image.fromarray(pixels)
    stored.getexif()[0x0112] = orientation
    stored.save(name, exif=stored.getexif(), quality=100) if name != "a.tif" else stored.save(
        name, exif=stored.getexif()
    )
    shown, picture = np.asarray(ImageOps.exif_transpose(stored)), Picture(Path(name))
    assert images.measure(picture) == shown.shape[:2]
    assert np.array_equal(images.decode(picture) > 127, shown > 127)
    assert np.array_equal(images.decode(picture, 2) > 127, shown[::2, ::2] > 127)


def test_too_many_pixels_are_refused_from_the_header():
    Path("a.pgm").write_bytes(b"P5 60000 60000 255 ")
    assert "limit" in error_of(images.measure, Picture(Path("a.pgm"))).message


@pytest.mark.parametrize("progressive", [False, True])
def test_a_damaged_jpeg_is_refused_up_front_or_decoded_in_silence(progressive, capfd):
    Image.effect_noise((64, 48), 50).convert("RGB").save("a.jpg", progressive=progressive)
    sound, picture = Path("a.jpg").read_bytes(), Picture(Path("a.jpg"))
    tables = sound.index(b"\xff\xc4") + 5
    picture.path.write_bytes(sound[:tables] + b"\xff" * 7 + sound[tables + 7 :])
    assert error_of(images.measure, picture).code == "bad-image"
    picture.path.write_bytes(sound[:-2] + bytes(99) + sound[-2:])
    assert images.measure(picture) == images.decode(picture).shape[:2] == (48, 64)
    assert capfd.readouterr().err == ""


def test_a_name_too_long_for_a_file_is_a_missing_image():
    assert error_of(images.measure, Picture(Path("9" * 5000))).code == "missing-image"


def test_a_phones_photograph_with_a_second_picture_inside():
    picture = Image.new("RGB", (64, 48), "red")
    picture.save("a.jpg", "MPO", save_all=True, append_images=[picture.resize((8, 6))])
    assert images.measure(Picture(Path("a.jpg"))) == (48, 64)
    assert images.decode(Picture(Path("a.jpg")), 2).shape == (24, 32, 3)


@pytest.mark.parametrize("reduction", [1, 2, 4, 8])
@pytest.mark.parametrize(("mode", "subsampling"), [("RGB", 0), ("RGB", 2), ("L", 0)])
def test_a_jpeg_has_pillows_pixels_at_each_reduction(mode, subsampling, reduction):
    noise = np.random.default_rng(0).integers(0, 256, (75, 131, 3), np.uint8)
    Image.fromarray(noise).convert(mode).save("a.jpg", subsampling=subsampling)
    wanted = Image.open("a.jpg")
    wanted.draft(None, (131 // reduction, 75 // reduction))
    got = images.decode(Picture(Path("a.jpg")), reduction)
    np.testing.assert_allclose(got.astype(int), np.asarray(wanted.convert("RGB")), atol=2)


def decoded(name):
    picture = Picture(Path(name))
    pixels = images.decode(picture)
    assert images.measure(picture) == pixels.shape[:2]
    return pixels


def scene(channels):
    grey = np.linspace(0, 255, 24).astype(np.uint8).reshape(4, 6)
    return np.dstack([grey, grey // 2, grey // 3] if channels == 3 else [grey] * 3)


def write_deep(name, samples, channels):
    uncompressed = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if name.endswith("tif") else []
    assert cv2.imwrite(name, samples[..., ::-1] if channels == 3 else samples[..., 0], uncompressed)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("name", "kind", "factor"),
    [
        *(("a.png", np.uint16, factor) for factor in (1, 4, 16, 64, 257)),
        *(("a.tif", np.uint16, factor) for factor in (16, 257)),
        ("a.pnm", np.uint16, 16),
        ("a.tif", np.int16, 16),
        *(("a.tif", np.int32, factor) for factor in (1, 16, 257, 2**16, 2**23)),
        *(("a.tif", np.float32, factor) for factor in (1 / 255, 10 / 255, 1, 16, 257)),
        ("a.tif", np.float64, 1 / 255),
    ],
)
def test_a_scene_loads_the_same_at_any_depth(name, kind, factor, channels):
    write_deep(name, (scene(channels).astype(float) * factor).astype(kind), channels)
    assert np.array_equal(decoded(name), scene(channels))


@pytest.mark.parametrize(
    ("kind", "samples", "levels"),
    [
        (np.uint16, [300, 16384], [1, 64]),  # a dim 16-bit image is not brightened
        (np.float32, [-2, 100.7, 258], [0, 100, 255]),  # nor is one on the scale of bytes
        (np.float32, [0.2, 0.4], [51, 102]),
        (np.float32, [np.nan, np.inf, -np.inf, 0.2, 1.1], [0, 255, 0, 51, 255]),
        (np.float32, [-1, 0, 1], [0, 128, 255]),
        (np.int16, [-1024, 0, 3071], [0, 64, 255]),
        (np.uint16, [0, 0], [0, 0]),
    ],
)
def test_the_stated_scaling(kind, samples, levels):
    cv2.imwrite("a.tif", np.array([samples], kind))
    assert decoded("a.tif")[0, :, 0].tolist() == levels


def test_unsigned_samples_of_32_bits():
    Image.fromarray(np.array([[1 << 30, 3 << 30]], np.uint32).view(np.int32)).save("a.tif")
    signed, unsigned = (struct.pack("<HHIH", ExifTags.Base.SampleFormat, 3, 1, format) for format in (2, 1))
    Path("a.tif").write_bytes(Path("a.tif").read_bytes().replace(signed, unsigned))
    assert decoded("a.tif")[0, :, 0].tolist() == [64, 192]


def test_a_depth_that_the_file_states_is_obeyed():
    Path("a.pgm").write_bytes(b"P5 2 1 4095 " + struct.pack(">2H", 32, 160))
    assert decoded("a.pgm")[0, :, 0].tolist() == [2, 10]


def png_chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


@pytest.mark.parametrize("before", [b"IDAT", b"IEND"])
@pytest.mark.parametrize("holder", ["eXIf", "XMP"])
@pytest.mark.parametrize(("kind", "channels"), [(np.uint8, 3), (np.uint16, 1), (np.uint16, 3)])
def test_a_png_is_turned_wherever_it_says_so(kind, channels, holder, before):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    chunks = {
        "eXIf": png_chunk(b"eXIf", tags.tobytes().removeprefix(b"Exif\0\0")),
        "XMP": png_chunk(b"iTXt", b'XML:com.adobe.xmp\0\0\0\0\0<x tiff:Orientation="6"/>'),
    }
    write_deep("a.png", scene(channels).astype(kind), channels)
    content = Path("a.png").read_bytes()
    at = content.index(before) - 4
    Path("a.png").write_bytes(content[:at] + chunks[holder] + content[at:])
    assert np.array_equal(decoded("a.png"), np.rot90(scene(channels), -1))
    assert images.is_turned(Picture(Path("a.png")))


def test_a_deep_tiff_is_turned_once():
    Image.fromarray(scene(1)[..., 0].astype(np.uint16) * 16).save("a.tif", tiffinfo={ExifTags.Base.Orientation: 6})
    assert np.array_equal(decoded("a.tif"), np.rot90(scene(1), -1))
