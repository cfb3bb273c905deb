"""An archive that is named on the command line is read like a folder."""

import gzip
import io
import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from workspace import images

import lbpcore as lc
from lbpcore._cli import members

each_kind = pytest.mark.parametrize("archive", ["a.zip", "a.tar", "a.tar.gz"])


def pack(archive, paths):
    if archive.endswith(".zip"):
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
            for path in paths:
                file.write(path)
    else:
        with tarfile.open(archive, "w:gz" if archive.endswith(".gz") else "w") as file:
            for path in paths:
                file.add(path, f"./{path}", recursive=False)


def pictures():
    return [path.as_posix() for path in sorted(Path("set").glob("*/[0-3]*"))]


@each_kind
def test_rows_come_in_the_archives_order(run, archive):
    pack(archive, ["set", *pictures()[::-1], "set/brick/README", "set/brick/._0 a.png"])
    printed = run(f"extract {archive} set/brick -o out.npz -d var --fit")
    assert printed.err.count("passed over 1 file ") == 1
    with lc.load_features("out.npz") as table:
        expected = np.concatenate([images()[::-1], images()[:4]])
        assert table.descriptor == lc.VAR().fitted(expected)
        assert_array_equal(table.features, lc.extract(table.descriptor, expected))
        assert table.paths[:8].tolist() == [f"{archive}/{path}" for path in pictures()[::-1]]
    run("train set -o model.npz -d lbp --metric chi2")
    assert run(f"classify model.npz {archive}").out.endswith(f"{archive}/{pictures()[0]}\tbrick\n")


def test_masks_lie_in_a_folder_as_the_members_do(run):
    pack("a.zip", pictures()[:1])
    os.makedirs("masks/set/brick")
    Image.fromarray(mask := images()[0] > 110).save("masks/set/brick/0 a.png")
    run("extract a.zip --masks masks -o out.npz --norm none")
    assert_array_equal(
        lc.load_features("out.npz").features[0], lc.LBP().histogram(images()[0], mask=mask)
    )


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_links_are_followed_only_within_a_tar(run):
    os.link(pictures()[1], "hard.png")
    os.symlink("brick/0 a.png", "set/soft.png")
    os.symlink(os.path.abspath(pictures()[2]), "outside.png")
    pack("a.tar.gz", ["set/soft.png", *pictures()[:2], "hard.png", "outside.png"])
    assert "a.tar.gz/outside.png: it is not" in run("extract a.tar.gz -o out.npz", status=1).err
    assert_array_equal(
        lc.load_features("out.npz").features, lc.extract(lc.LBP(), images()[[0, 0, 1, 1]])
    )


@each_kind
@pytest.mark.parametrize("damage", ["cut", "zeroed", "empty"])
def test_damage_is_named(run, archive, damage):
    pack(archive, pictures())
    content = Path(archive).read_bytes()
    middle = len(content) // 2
    if archive == "a.tar":  # tarfile takes a missing header for the end.
        with tarfile.open(archive) as file:
            middle = file.getmembers()[4].offset
    zeroed = content[:middle] + bytes(512) + content[middle + 512 :]
    Path(archive).write_bytes({"cut": content[:middle], "zeroed": zeroed, "empty": b""}[damage])
    assert archive in run(f"extract set {archive} -o out.npz", status=1).err
    assert any(name.startswith(archive) for name, _ in lc.load_features("out.npz").skipped)


@each_kind
def test_a_large_member_is_refused_unread_unless_it_can_be_streamed(run, archive, monkeypatch):
    monkeypatch.setattr(members, "MAX_BYTES", 200_000)
    monkeypatch.setattr(members, "_SMALL_BYTES", 100_000)
    tifffile.imwrite("slide.tif", np.tile(images()[0], (8, 8)), tile=(64, 64))
    pack(archive, [*pictures()[:2], "slide.tif"])
    shutil.rmtree("set")
    printed = run(f"extract {archive} -o out.npz", status=int(archive != "a.tar")).err
    assert ("over the limit of 200,000" in printed) == (archive != "a.tar")
    assert len(lc.load_features("out.npz").paths) == 2 + (archive == "a.tar")


@each_kind
def test_masks_with_a_suffix_may_lie_in_the_archive(run, archive, monkeypatch):
    masks = images()[:2] > 110
    for i, mask in enumerate(masks):
        Image.fromarray(mask).save(f"set/brick/{i} a_m.png")
    own = [f"set/brick/{name}" for name in ("1 a_m.png", "0 a.png", "1 a.PNG", "0 a_m.png")]
    pack(archive, [*own, "set/brick/2 a.tif"])
    for folder in ("", f"--masks {archive}"):
        printed = run(f"extract {archive} {folder} --mask-suffix _m -o out.npz", status=1).err
        assert "2 a.tif: it has no mask file" in printed
        with lc.load_features("out.npz") as table:
            assert_array_equal(
                np.array(table.features), lc.extract(lc.LBP(), images()[:2], masks=masks)
            )
    monkeypatch.setattr(members, "MAX_BYTES", os.path.getsize(own[0]))
    assert (
        members.contents_of(archive, lambda name: "_m" in name, 1e6)[own[3]]
        .args[0]
        .endswith("unpack it")
    )


@each_kind
@pytest.mark.parametrize("suffix", [".msk", ".aux.xml"])
def test_a_tiff_is_not_described_without_its_no_data(run, archive, suffix):
    Path(f"set/brick/2 a.tif{suffix}").write_text("<NoDataValue>0</NoDataValue>")
    pack(archive, [*(path for path in pictures() if "brick" in path), pictures()[-2]])
    printed = run(f"extract {archive} -o out.npz", status=1).err
    assert "brick/2 a.tif: its .msk" in printed
    assert len(lc.load_features("out.npz").paths) == 4


def test_a_cut_archive_does_not_replace_a_whole_output(run):
    pack("a.tar", pictures())
    run("extract a.tar -o out.npz")
    whole = Path("out.npz").read_bytes()
    os.truncate("a.tar", os.path.getsize("a.tar") // 3)
    assert "out.npz stays" in run("extract a.tar -o out.npz", status=1).err
    assert Path("out.npz").read_bytes() == whole
    os.unlink("out.npz")
    run("extract a.tar -o out.npz", status=1)
    assert 0 < len(lc.load_features("out.npz").paths) < 4


@each_kind
@pytest.mark.usefixtures("run")
def test_only_a_sidecar_with_no_data_counts(archive):
    sidecars = {
        "a.tif.aux.xml": "<PAMDataset><PAMRasterBand><NoDataValue>0</NoDataValue>",
        "b.tif.aux.xml": "<PAMDataset><PAMRasterBand><Histograms/>",
        "c.TIF.MSK": "",
    }
    for name, text in sidecars.items():
        Path(name).write_text(text)
    pack(archive, sidecars)
    assert members.names_with_no_data_beside(archive) == {"a.tif", "c.TIF"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_that_a_zip_does_not_flag(run, encoding):
    name = "grès/müde.png".encode(encoding)
    with zipfile.ZipFile("a.zip", "w") as file:
        file.write(pictures()[0], "x" * len(name))
        file.write(pictures()[1], "石.png")
    Path("a.zip").write_bytes(Path("a.zip").read_bytes().replace(b"x" * len(name), name))
    run("extract a.zip -o out.npz")
    assert lc.load_features("out.npz").paths.tolist() == ["a.zip/grès/müde.png", "a.zip/石.png"]


@pytest.mark.usefixtures("run")
def test_links_do_not_decompress_a_tar_again_and_again(monkeypatch):
    contents = [bytes([number]) * (20_000 + number) for number in range(40)]
    with tarfile.open("a.tar.gz", "w:gz") as file:
        for number, content in enumerate(contents):
            link = tarfile.TarInfo(f"links/{number}")
            link.type = tarfile.SYMTYPE
            link.linkname = f"../files/{39 - number}"
            file.addfile(link)
            entry = tarfile.TarInfo(f"files/{number}")
            entry.size = len(content)
            file.addfile(entry, io.BytesIO(content))

    steps_back = []
    seek = gzip.GzipFile.seek

    def watched_seek(self, offset, whence=os.SEEK_SET):
        steps_back.append(whence == os.SEEK_SET and offset < seek(self, 0, os.SEEK_CUR))
        return seek(self, offset, whence)

    monkeypatch.setattr(gzip.GzipFile, "seek", watched_seek)
    found = dict(members.read_members("a.tar.gz", lambda name: "links" in name, 20_038))
    assert "over the limit" in str(found.pop("links/0"))
    assert list(found.values()) == contents[-2::-1]
    assert sum(steps_back) <= 1
