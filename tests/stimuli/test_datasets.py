"""Synthetic files in the published formats, read from disk and from a loopback server."""

import gzip
import hashlib
import io
import struct
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from visforage.errors import InputError
from visforage.stimuli.datasets import DATASETS
from visforage.stimuli.load import load_stimuli
from visforage.stimuli.spec import Stimuli

LABELS = (np.arange(60) % 10).astype(np.uint8)
SPLITS = (slice(0, 50), slice(50, 60))
COLOUR = np.random.RandomState(0).randint(256, size=(60, 32, 32, 3)).astype(np.uint8)
GREY = COLOUR[:, :28, :28, :1]
PLANES = np.hstack([COLOUR[..., channel].reshape(60, -1) for channel in range(3)])
DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")
EXPECTED = {  # the pixels, and the names of labels 0 and 8
    "mnist": (GREY, ["0", "8"]),
    "fashion-mnist": (GREY, ["T-shirt/top", "Bag"]),
    "cifar10": (COLOUR, ["airplane", "ship"]),
    "cifar100": (COLOUR, ["fine_0", "fine_8"]),
    "svhn": (COLOUR, ["0", "8"]),
}


def write_tar(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def write_dataset(name, folder):
    folder.mkdir(parents=True)
    if name.endswith("mnist"):
        for stem, part in zip(("train", "t10k"), SPLITS, strict=True):
            count = len(LABELS[part])
            images = struct.pack(">4I", 2051, count, 28, 28) + GREY[part].tobytes()
            labels = struct.pack(">2I", 2049, count) + LABELS[part].tobytes()
            (folder / f"{stem}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
            (folder / f"{stem}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    elif name == "cifar10":
        batches = np.split(np.column_stack([LABELS, PLANES]), 6)
        stems = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]
        files = {
            f"cifar-10-batches-bin/{stem}.bin": batch.tobytes()
            for stem, batch in zip(stems, batches, strict=True)
        }
        write_tar(folder / "cifar-10-binary.tar.gz", files)
    elif name == "cifar100":
        records = np.column_stack([LABELS // 5, LABELS, PLANES])
        files = {
            "train.bin": records[:50].tobytes(),
            "test.bin": records[50:].tobytes(),
            "fine_label_names.txt": "".join(f"fine_{n}\n" for n in range(100)).encode(),
        }
        files = {f"cifar-100-binary/{name}": content for name, content in files.items()}
        write_tar(folder / "cifar-100-binary.tar.gz", files)
    else:
        for stem, part in zip(("train", "test"), SPLITS, strict=True):
            labels = np.where(LABELS[part] == 0, 10, LABELS[part])[:, None]
            arrays = {"X": COLOUR[part].transpose(1, 2, 3, 0), "y": labels}
            savemat(folder / f"{stem}_32x32.mat", arrays)


def load(name, path=None, **settings):
    return load_stimuli(Stimuli(source=name, path=path, **settings), EXPECTED[name][1])


def assert_whole(name, stimuli):
    assert LABELS[stimuli.source_index].tolist() == [0] * 6 + [8] * 6
    assert np.array_equal(stimuli.held_out, stimuli.source_index >= 50)
    assert (stimuli.images[..., :3] == EXPECTED[name][0][stimuli.source_index]).all()
    assert (stimuli.images[..., 3] == 255).all()


@pytest.fixture(autouse=True)
def requests(tmp_path, monkeypatch):
    """Serve every dataset from `tmp_path/mirror`, and list the paths that are asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    for name, dataset in DATASETS.items():
        write_dataset(name, folder := tmp_path / "mirror" / name)
        md5 = {file: hashlib.md5((folder / file).read_bytes()).hexdigest() for file in dataset.md5}
        monkeypatch.setitem(DATASETS, name, replace(dataset, md5=md5, base_url="unset"))
    handler = partial(Handler, directory=tmp_path / "mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        monkeypatch.setenv("VISFORAGE_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("VISFORAGE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        server.shutdown()


@pytest.mark.parametrize("name", DATASETS)
def test_a_dataset_downloads_once(name, requests, tmp_path, capsys):
    downloaded = load(name)
    assert_whole(name, downloaded)
    output = capsys.readouterr()
    assert "100%" in output.err and not output.out
    assert load(name).digest == load(name, tmp_path / "mirror" / name).digest == downloaded.digest
    assert requests == [f"/{name}/{file}" for file in DATASETS[name].md5]
    assert capsys.readouterr().err == ""


def test_runs_that_start_together_share_one_download(requests):
    with ThreadPoolExecutor(4) as pool:
        for stimuli in pool.map(load, ["mnist"] * 4):
            assert_whole("mnist", stimuli)
    assert len(requests) == 4


def test_a_corrupt_or_missing_download_is_explained_and_not_kept(tmp_path):
    served = tmp_path / "mirror" / "cifar10" / "cifar-10-binary.tar.gz"
    served.write_bytes(served.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"(?s)MD5.*stimuli.path"):
        load("cifar10")
    assert not list((tmp_path / "cache" / "datasets" / "cifar10").glob("[!.]*"))
    served.unlink()
    with pytest.raises(InputError, match=r"(?s)404.*stimuli.path"):
        load("cifar10")


def test_a_damaged_cache_is_mended(tmp_path, requests):
    load("svhn")
    cached = tmp_path / "cache" / "datasets" / "svhn"
    (cached / "test_32x32.mat").write_bytes(b"half")
    (cached / "tmpkilled").write_bytes(b"half")
    assert_whole("svhn", load("svhn"))
    assert requests[2:] == ["/svhn/test_32x32.mat"] and not (cached / "tmpkilled").exists()


@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_cifar_packed_or_unpacked(name, tmp_path, requests):
    (archive,) = (tmp_path / "mirror" / name).iterdir()
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path / "mine", filter="data")
    for path in (archive, tmp_path / "mine", *(tmp_path / "mine").iterdir()):
        assert_whole(name, load(name, path))
    assert not requests


def test_gunzipped_idx_files(tmp_path):
    for file in list((folder := tmp_path / "mirror" / "mnist").iterdir()):
        file.with_suffix("").write_bytes(gzip.decompress(file.read_bytes()))
        file.unlink()
    assert_whole("mnist", load("mnist", folder))


def test_one_svhn_file_has_a_fifth_held_out(tmp_path):
    stimuli = load("svhn", tmp_path / "mirror" / "svhn" / "train_32x32.mat")
    assert stimuli.held_out.tolist() == [False, False, False, False, True] * 2


def test_the_test_split_is_never_trained_on():
    assert (
        sorted(load("mnist", held_out=0).source_index)
        == np.flatnonzero(LABELS[:50] % 8 == 0).tolist()
    )
    with pytest.raises(InputError, match="only 1 different images to hold out"):
        load("mnist", held_out=2)


def test_cifar_pickles_are_refused(tmp_path):
    write_tar(tmp_path / "python.tar.gz", {"cifar-10-batches-py/data_batch_1": b"pickle"})
    (tmp_path / "py").mkdir()
    (tmp_path / "py" / "data_batch_1").write_bytes(b"pickle")
    for path in ("python.tar.gz", "py", "py/data_batch_1"):
        with pytest.raises(InputError, match=r"Python version.*cifar-10-binary.tar.gz"):
            load("cifar10", tmp_path / path)


@pytest.mark.parametrize("name", DATASETS)
@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_truncated_file_is_named(name, share, tmp_path):
    file = tmp_path / "mirror" / name / next(iter(DATASETS[name].md5))
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(InputError, match=file.name):
        load(name, file.parent)


def test_the_wrong_files_are_refused(tmp_path):
    mirror = tmp_path / "mirror"
    with pytest.raises(InputError, match="holds several datasets"):
        load("mnist", mirror)
    with pytest.raises(InputError, match=r"data_batch_1.bin is missing"):
        load("cifar10", mirror / "cifar100" / "cifar-100-binary.tar.gz")
    labels = mirror / "mnist" / "train-labels-idx1-ubyte.gz"
    labels.write_bytes((mirror / "mnist" / "t10k-labels-idx1-ubyte.gz").read_bytes())
    with pytest.raises(InputError, match="do not belong together"):
        load("mnist", mirror / "mnist")
    labels.unlink()
    with pytest.raises(InputError, match=f"{labels.name} is missing"):
        load("mnist", mirror / "mnist")


@pytest.mark.skipif(not DEBIAN_FASHION.is_dir(), reason="dataset-fashion-mnist is not installed")
def test_debians_fashion_mnist():
    stimuli = load_stimuli(
        Stimuli(source="fashion-mnist", path=DEBIAN_FASHION), ["Trouser", "Sneaker"]
    )
    assert stimuli.images.shape == (14_000, 28, 28, 4) and stimuli.held_out.sum() == 2_000
    trouser, sneaker = (stimuli.images[stimuli.look == n, ..., 0].mean(0) > 60 for n in (0, 1))
    assert trouser.any(1).sum() > 1.5 * trouser.any(0).sum()
    assert sneaker.any(0).sum() > 1.5 * sneaker.any(1).sum()
