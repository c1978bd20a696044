import shutil

import numpy as np
import pytest
from PIL import Image

from visforage.errors import InputError
from visforage.stimuli import image_folder
from visforage.stimuli.load import load_stimuli
from visforage.stimuli.spec import Stimuli

ORANGE = Image.new("RGB", (16, 16), (200, 100, 50))


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def load(folder, looks=("berry",), source="images", **settings):
    return load_stimuli(Stimuli(source=source, path=folder, **settings), looks)


@pytest.mark.parametrize(
    ("name", "image", "colour"),
    [
        ("a.JPG", ORANGE, (200, 100, 50)),
        ("cmyk.jpeg", ORANGE.convert("CMYK"), (200, 100, 50)),
        ("a.Bmp", ORANGE, (200, 100, 50)),
        ("a.webp", ORANGE, (200, 100, 50)),
        ("a.gif", ORANGE.quantize(), (200, 100, 50)),
        ("day 1/mûre.png", Image.new("L", (16, 16), 77), (77, 77, 77)),
        ("deep.png", Image.fromarray(np.full((16, 16), 77 * 257, np.uint16)), (77, 77, 77)),
        ("deep.TIF", Image.fromarray(np.full((16, 16), 77 * 257, ">u2")), (77, 77, 77)),
        ("float.tiff", Image.new("F", (16, 16), 0.2), (51, 51, 51)),
    ],
)
def test_formats_keep_their_colour(tmp_path, name, image, colour):
    save(image, tmp_path / "berry" / name)
    (sprite,) = load(tmp_path).images
    assert abs(sprite - np.array([*colour, 255])).max() <= 3


def test_exif_rotation_is_applied(tmp_path):
    lying = Image.new("RGB", (32, 16))
    lying.paste((255, 255, 255), (0, 0, 16, 16))
    exif = Image.Exif()
    exif[0x0112] = 6  # turn a quarter clockwise, so the white left half goes on top
    save(lying, tmp_path / "berry" / "phone.jpg", exif=exif)
    (sprite,) = load(tmp_path).images
    assert sprite[:14, 8:24, :3].min() > 240 and sprite[18:, 8:24, :3].max() < 15
    assert sprite[:, 8:24, 3].all() and not sprite[:, :8, 3].any()


def test_alpha_is_rounded_and_hidden_colour_does_not_bleed(tmp_path):
    cutout = Image.new("RGBA", (300, 300), (0, 255, 0, 0))
    cutout.paste((200, 0, 0, 200), (0, 0, 150, 300))
    save(cutout, tmp_path / "berry" / "cutout.png")
    (sprite,) = load(tmp_path).images
    assert (sprite[:, :64, 3] == 255).all() and not sprite[:, 64:].any()
    assert sprite[..., 1].max() == 0


def test_a_folder_as_people_keep_it(tmp_path):
    folder = tmp_path / "my fruit"
    for n in range(10):
        save(Image.new("L", (10 + n, 20), 20 * n), folder / "mu\u0302re noire" / f"{n}.PNG")
    save(ORANGE.resize((40, 30)), folder / "orange" / "big.jpg")
    for litter in (".DS_Store", "._0.PNG", "Thumbs.db", "notes.TXT"):
        (folder / "mu\u0302re noire" / litter).write_text("litter")
    (folder / "README.md").write_text("litter")
    alone = load(folder, ["m\u00fbre noire"])
    assert alone.images.shape == (10, 40, 40, 4) and alone.held_out.sum() == 2
    assert alone.images[:, 20, 20, 0].tolist() == (20 * alone.source_index).tolist()
    assert np.array_equal(load(folder, ["orange", "m\u00fbre noire"]).images[1:], alone.images)
    moved = shutil.copytree(folder, tmp_path / "moved")
    assert load(moved, ["m\u00fbre noire"], source="cifar10").digest == alone.digest


def test_one_picture_in_two_formats_counts_once(tmp_path):
    for name in ("a.png", "b.bmp"):
        save(ORANGE, tmp_path / "berry" / name)
    assert len(load(tmp_path).images) == 1
    with pytest.raises(InputError, match="0 different images for training"):
        load(tmp_path, held_out=1)


@pytest.mark.parametrize("kept_bytes", [0, 20, 200])
def test_a_damaged_image_is_named(tmp_path, kept_bytes):
    path = tmp_path / "berry" / "broken.png"
    save(Image.fromarray(np.random.RandomState(0).randint(256, size=(32, 32), dtype="u1")), path)
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=r"broken.png: cannot be read"):
        load(tmp_path)


def test_unusable_folders_are_refused(tmp_path, monkeypatch):
    save(ORANGE, tmp_path / "berry" / "a.png")
    save(Image.new("RGBA", (8, 8)), tmp_path / "ghost" / "blank.png")
    (tmp_path / "empty").mkdir()
    for path, look, message in [
        (tmp_path, "empty", "class 'empty' has no images"),
        (tmp_path, "Berry", "Did you mean 'berry'"),
        (tmp_path, "ghost", "blank.png: is transparent"),
        (tmp_path / "berry", "berry", "found no class folders"),
        (tmp_path / "berry" / "a.png", "berry", "expected a folder of class folders"),
    ]:
        with pytest.raises(InputError, match=message):
            load(path, [look])
    monkeypatch.setattr(image_folder, "MAX_IMAGES", 1)
    with pytest.raises(InputError, match="too many images"):
        load(tmp_path)
