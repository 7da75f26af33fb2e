from pathlib import Path

import numpy as np
import pytest
from helpers import error_of
from PIL import Image, ImageOps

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
