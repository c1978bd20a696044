"""The public datasets: where they are published, their checksums, and how each is read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from visforage.stimuli import formats
from visforage.stimuli.collection import Collection


@dataclass(frozen=True)
class Dataset:
    """A labelled image set that anyone can download."""

    base_url: str
    md5: dict[str, str]
    """The checksum of each file."""
    read: Callable[[Path], Collection]
    markers: tuple[str, ...]
    """Patterns of file names that tell a folder of this dataset from a folder of classes."""
    class_names: tuple[str, ...] = ()
    """The names of the labels in an `.npz` that stands in for the dataset and gives none."""


DATASETS = {
    "mnist": Dataset(
        "https://ossci-datasets.s3.amazonaws.com/mnist",
        {
            "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
        },
        partial(formats.read_idx, class_names=formats.DIGITS),
        markers=("*idx?-ubyte*",),
        class_names=formats.DIGITS,
    ),
    "fashion-mnist": Dataset(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
        {
            "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
        },
        partial(formats.read_idx, class_names=formats.FASHION_CLASSES),
        markers=("*idx?-ubyte*",),
        class_names=formats.FASHION_CLASSES,
    ),
    "cifar10": Dataset(
        "https://www.cs.toronto.edu/~kriz",
        {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"},
        formats.read_cifar10,
        markers=("data_batch_?.bin", "cifar-10-binary.tar.gz", "data_batch_?"),
        class_names=formats.CIFAR10_CLASSES,
    ),
    "cifar100": Dataset(
        "https://www.cs.toronto.edu/~kriz",
        {"cifar-100-binary.tar.gz": "03b5dce01913d631647c71ecec9e9cb8"},
        formats.read_cifar100,
        markers=("train.bin", "cifar-100-binary.tar.gz", "meta"),
    ),
    "svhn": Dataset(
        "http://ufldl.stanford.edu/housenumbers",
        {
            "train_32x32.mat": "e26dedcc434d2e4c54c9b2d4a06d8373",
            "test_32x32.mat": "eb5a983be6a315427106f1b164d9cef3",
        },
        formats.read_svhn,
        markers=("*_32x32.mat",),
        class_names=formats.DIGITS,
    ),
}
