"""CIFAR-100 and CUB-200-2011 from their official archives."""

import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path

from hproto.images.samples import Sample, index_array, index_files

CUB_URL = "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz"
CUB_MD5 = "97eceeb196236b17998738112f37df78"


@contextmanager
def _unpacking(target: Path, url: str) -> Iterator[Path]:
    """Yield a scratch folder in which to unpack ``target``, so that nobody sees it half unpacked."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".unpacking-") as scratch:
            yield Path(scratch)
            with suppress(OSError):  # Another worker may have finished first.
                Path(scratch, target.name).rename(target)
            target.stat()
    except (OSError, RuntimeError, EOFError, HTTPException, tarfile.TarError) as error:
        raise ValueError(
            f"could not get {url} ({error}). Download it by hand and put it in {target.parent}, "
            f"or unpack it there so that {target} exists"
        ) from error


def _unpack(archive: Path, folder: Path) -> None:
    """Write an archive's plain files, and only inside ``folder``.

    ``extractall`` can do that only from Python 3.11.4 on.
    """
    with tarfile.open(archive) as packed:
        for member in packed:
            if member.isdir():
                continue
            file = (folder / member.name).resolve()
            content = packed.extractfile(member) if member.isfile() else None
            if content is None or not file.is_relative_to(folder):
                raise RuntimeError(f"its entry {member.name} is not a plain file inside the archive's folder")
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("wb") as unpacked:
                shutil.copyfileobj(content, unpacked)


def _fetch(url: str, md5: str, target: Path) -> None:
    """Unpack the archive that holds ``target``: the one beside it if there is one, else a download."""
    from torchvision.datasets.utils import check_integrity, download_url

    if target.is_dir():
        return
    archive = target.parent / url.rpartition("/")[2]
    with _unpacking(target, url) as scratch:
        if not archive.exists():
            download_url(url, scratch, archive.name, md5)
            archive = scratch / archive.name
        elif not check_integrity(archive, md5):
            raise RuntimeError(f"{archive} is broken: its md5 checksum is not {md5}")
        _unpack(archive, scratch.resolve())


def read_cifar100(root: Path, remember: bool = True) -> tuple[list[Sample], list[Sample]]:
    """The training and test images under ``root``, downloaded if need be. None of them is cached."""
    from torchvision.datasets import CIFAR100

    unpacked = root / CIFAR100.base_folder
    _fetch(CIFAR100.url, CIFAR100.tgz_md5, unpacked)
    try:
        parts = [CIFAR100(root, train=train) for train in (True, False)]
    except RuntimeError as error:
        raise ValueError(
            f"{unpacked} is broken; delete it, or unpack {CIFAR100.url} there by hand"
        ) from error
    train, test = (index_array(part.data, [part.classes[label] for label in part.targets]) for part in parts)
    return train, test


def read_cub200(root: Path, remember: bool = True) -> tuple[list[Sample], list[Sample]]:
    """The official training and test images of ``root/CUB_200_2011``, downloaded if need be."""
    folder = root / "CUB_200_2011"
    _fetch(CUB_URL, CUB_MD5, folder)

    def table(name: str) -> dict[str, str]:
        lines = filter(None, map(str.strip, (folder / name).read_text().splitlines()))
        return dict(line.split(maxsplit=1) for line in lines)

    try:
        files, labels, species = table("images.txt"), table("image_class_labels.txt"), table("classes.txt")
        training = table("train_test_split.txt")
        if not files.keys() == labels.keys() == training.keys():
            raise ValueError("its tables list different images")
        pairs = [(folder / "images" / file, species[labels[number]]) for number, file in files.items()]
        samples = dict(zip(files, index_files(pairs, folder, remember), strict=True))
    except (OSError, KeyError, ValueError) as error:
        raise ValueError(
            f"{folder} is incomplete ({error}); delete it, or unpack {CUB_URL} by hand"
        ) from error
    train, test = ([samples[number] for number in files if training[number] == flag] for flag in "10")
    return train, test
