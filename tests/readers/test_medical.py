"""NIfTI, NRRD and MetaImage files, as SimpleITK, nibabel and pynrrd write them."""

import bz2
import gzip
import os
import subprocess
import sys
import tracemalloc
import zlib
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lbpcore as lc
from lbpcore._readers.images import ReadOptions
from lbpcore._readers.opening import companion_files, open_image, open_mask

itk = pytest.importorskip("SimpleITK")
nibabel = pytest.importorskip("nibabel")
nrrd = pytest.importorskip("nrrd")
pytest.importorskip("pydicom")

VOLUME = np.random.default_rng(0).integers(-1000, 2000, (5, 20, 30), np.int16)
ORGAN = np.zeros(VOLUME.shape, np.uint8)
ORGAN[1:3, 2:9, 4:20] = VOLUME[1:3, 2:9, 4:20] % 3 + 1
SUFFIXES = ["nii", "nii.gz", "nrrd", "nhdr", "mha", "mhd"]


def write(name, image, compress=False):
    if isinstance(image, np.ndarray):
        image = itk.GetImageFromArray(image, isVector=False)
    itk.WriteImage(image, name, compress)
    return name


def placed(voxels):
    """Make an oblique image, away from the origin."""
    image = itk.GetImageFromArray(voxels)
    image.SetSpacing((0.7, 0.8, 2.5))
    image.SetOrigin((-120.3, 45.1, -700.9))
    image.SetDirection(itk.Euler3DTransform((0, 0, 0), 0.1, 0.2, 0.3).GetMatrix())
    return image


def read_mask(mask, image):
    options = ReadOptions(n_axes=3)
    with open_image(image, options) as opened, open_mask(mask, opened, options, "labels") as labels:
        return labels.read()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_volumes_are_slice_row_column(tmp_path, suffix):
    itk.WriteImage(itk.GetImageFromArray(VOLUME), path := str(tmp_path / f"scan.{suffix}"))
    np.testing.assert_array_equal(lc.read_image(path), VOLUME, strict=True)
    found = lc.extract(lc.LBPTOP(), [path], norm=None)
    np.testing.assert_array_equal(found[0], lc.lbp_top(VOLUME).ravel())


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "nrrd", "mha", "dcm"])
@pytest.mark.parametrize("share", [0, 0.02, 0.3, 0.7, 0.99])
def test_a_file_cut_short_is_not_padded(tmp_path, suffix, share):
    image = itk.GetImageFromArray(VOLUME.view(np.uint16))
    itk.WriteImage(image, path := tmp_path / f"scan.{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"cannot read .*scan"):
        lc.read_image(path)


def test_a_missing_extra_is_named(tmp_path):
    itk.WriteImage(itk.GetImageFromArray(VOLUME), tmp_path / "scan.nii")
    code = "import sys, lbpcore; sys.modules['nibabel'] = None; lbpcore.read_image('scan.nii')"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert b'pip install "lbpcore[medical]"' in result.stderr


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("compress", [False, True])
def test_other_numbers_of_axes_and_components(suffix, compress):
    for voxels in (VOLUME[0], np.stack([VOLUME, ~VOLUME])):
        assert_array_equal(
            lc.read_image(write(f"a.{suffix}", voxels, compress)), voxels, strict=True
        )
    vectors = np.stack([VOLUME, ~VOLUME], axis=-1).astype("f4")
    path = write(f"b.{suffix}", itk.GetImageFromArray(vectors, isVector=True), compress)
    assert_array_equal(lc.read_image(path, channel_axis=-1), vectors, strict=True)


def test_gzip_in_several_members():
    content = Path(write("a.nii", VOLUME)).read_bytes()
    Path("a.nii.gz").write_bytes(gzip.compress(content[:999]) + gzip.compress(content[999:]))
    assert_array_equal(lc.read_image("a.nii.gz"), VOLUME)


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
def test_nrrd_encodings(encoding):
    nrrd.write("a.nrrd", VOLUME.astype(">i2"), {"encoding": encoding}, index_order="C")
    assert_array_equal(lc.read_image(Path("a.nrrd").read_bytes()), VOLUME, strict=True)


NRRD = "NRRD0004\ntype: short\ndimension: 3\nsizes: 30 20 5\nendian: little\nencoding: raw\n"
METAIMAGE = "NDims = 3\nDimSize = 30 20 5\nElementType = MET_SHORT\n"
SLICES = [f"s{number}.raw" for number in range(5)]
DETACHED = {
    "pattern.nhdr": (NRRD + "data file: s%d.raw 0 4 1\n", SLICES),
    "list.nhdr": (NRRD + "data file: LIST\n" + "\n".join(SLICES), SLICES),
    "bytes.nhdr": (NRRD + "byte skip: 5\ndata file: all é.raw\n", ["all é.raw"]),
    "lines.nhdr": (NRRD + "line skip: 1\ndata file: all é.raw\n", ["all é.raw"]),
    "pattern.mhd": (METAIMAGE + "ElementDataFile = s%d.raw 0 4 1\n", SLICES),
    "list.mhd": (METAIMAGE + "ElementDataFile = LIST 2D\n" + "\n".join(SLICES), SLICES),
    "end.mhd": (METAIMAGE + "HeaderSize = -1\nElementDataFile = all é.raw", ["all é.raw"]),
}


RAW = VOLUME.tobytes()
MSB_LOCAL = "BinaryDataByteOrderMSB = True\nElementDataFile = LOCAL\n"
ATTACHED = {
    "hex.nrrd": (NRRD.replace("raw", "hex") + "\n", RAW.hex("\n", 20).encode()),
    "commas.nrrd": (
        NRRD.replace("endian: little\nencoding: raw", "encoding: text") + "\n",
        ", ".join(map(str, VOLUME.ravel())).encode(),
    ),
    "members.nrrd": (
        NRRD.replace("raw", "gz") + "\n",
        gzip.compress(RAW[:999]) + gzip.compress(RAW[999:]),
    ),
    "skip.nrrd": (NRRD.replace("raw", "gzip") + "byteskip: 3\n\n", gzip.compress(b"abc" + RAW)),
    "end.nrrd": (NRRD.replace("raw", "gzip") + "byte skip: -1\n\n", gzip.compress(b"abc" + RAW)),
    "big-endian.mha": (METAIMAGE + MSB_LOCAL, VOLUME.byteswap().tobytes()),
    "text.mha": (
        METAIMAGE + "BinaryData = False\n" + MSB_LOCAL,
        " ".join(map(str, VOLUME.ravel())).encode(),
    ),
    "offset.mha": (
        (METAIMAGE + "CompressedData = True\nHeaderSize = 200\nElementDataFile = Local\n").ljust(
            200
        ),
        zlib.compress(RAW),
    ),
}


@pytest.mark.parametrize("ending", [b"", b"\n"], ids=["as written", "after a text editor"])
@pytest.mark.parametrize("name", ATTACHED)
def test_rarer_ways_to_store_voxels(name, ending):
    text, content = ATTACHED[name]
    Path(name).write_bytes(text.encode() + content + ending)
    found = lc.read_image(name)
    assert_array_equal(found, VOLUME, strict=True)
    assert found.flags.writeable
    Path(name).write_bytes(text.encode() + content[:-100])
    with pytest.raises(ValueError, match=f"cannot read {name}"):
        lc.read_image(name)


def test_nrrd_that_does_not_say_its_byte_order_is_refused():
    with pytest.raises(ValueError, match="endian"):
        lc.read_image(NRRD.replace("endian: little\n", "").encode() + b"\n" + RAW)


@pytest.mark.parametrize("encoding", ["gzip", "bzip2"])
def test_a_stream_far_longer_than_its_header_says_is_refused(encoding):
    content = (gzip if encoding == "gzip" else bz2).compress(RAW + bytes(1 << 22))
    with pytest.raises(ValueError, match="far more voxels"):
        lc.read_image(NRRD.replace("raw", encoding).encode() + b"\n" + content)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", DETACHED)
def test_voxels_in_other_files(name, newline, tmp_path, monkeypatch):
    text, data_files = DETACHED[name]
    for voxels, data_file in zip(VOLUME, SLICES, strict=True):
        voxels.tofile(data_file)
    Path("all é.raw").write_bytes(b"line\n" + VOLUME.tobytes())
    (path := tmp_path / name).write_text(text, "utf-8", newline=newline)
    monkeypatch.chdir(tmp_path.parent)
    assert_array_equal(lc.read_image(path), VOLUME)
    assert companion_files(path) == [str(tmp_path / data_file) for data_file in data_files]
    with pytest.raises(ValueError, match="must be given as a path"):
        open_image(path.read_bytes(), ReadOptions(), name)
    (tmp_path / data_files[-1]).unlink()
    with pytest.raises(ValueError, match=rf"{name}.*No such file"):
        lc.read_image(path)


@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "mha"])
@pytest.mark.parametrize("damage", [np.s_[-3000:], np.s_[-12:], np.s_[-3000:-2990]], ids=range(3))
def test_a_damaged_compressed_volume_is_refused(suffix, damage):
    path = Path(write(f"a.{suffix}", VOLUME, compress=True))
    content = np.fromfile(path, np.uint8)
    content[damage] = 0
    content.tofile(path)
    with pytest.raises(ValueError, match="cannot read"):
        lc.read_image(path)


def check_refused_in_little_memory(path):
    tracemalloc.start()
    with pytest.raises(ValueError, match="cut short"):
        lc.read_image(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 24


@pytest.mark.parametrize("suffix", ["nrrd", "mha"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_header_that_promises_much_costs_little(suffix, compress):
    path = Path(write(f"a.{suffix}", VOLUME, compress))
    lc.read_image(path)
    path.write_bytes(path.read_bytes().replace(b"30 20 5", b"999 999 999"))
    check_refused_in_little_memory(path)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_nifti_header_that_promises_much_costs_little(name):
    header = nibabel.Nifti1Image(VOLUME.T, np.eye(4)).header
    header.set_data_shape((999, 999, 999))
    content = header.binaryblock + bytes(4) + RAW
    Path(name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    check_refused_in_little_memory(name)


def test_nifti_in_colour_and_in_the_other_byte_order():
    colours = np.stack([ORGAN, ORGAN * 2, ~ORGAN], axis=-1)
    path = write("a.nii", itk.GetImageFromArray(colours, isVector=True))
    assert_array_equal(lc.read_image(path, channel_axis=-1), colours, strict=True)
    records = colours.view([("R", "u1"), ("G", "u1"), ("B", "u1")])[..., 0]
    nibabel.save(nibabel.Nifti1Image(records.T, np.eye(4)), "b.nii")
    assert_array_equal(lc.read_image("b.nii", channel_axis=-1), colours, strict=True)
    header = nibabel.Nifti1Header(endianness=">")
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, np.eye(4), header, dtype=">i2"), "c.nii")
    assert_array_equal(lc.read_image("c.nii"), VOLUME, strict=True)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_has_nibabels_values(kind):
    sheared = np.eye(4) + np.eye(4, k=1) / 1000
    with_nan = np.where(ORGAN, VOLUME, np.nan).astype("f4")
    nibabel.save(kind(with_nan.T, sheared), "scan.nii")
    nibabel.save(kind(VOLUME.T / 7, sheared, dtype=np.int16), "scan.nii.gz")
    assert_array_equal(lc.read_image("scan.nii"), with_nan, strict=True)
    scaled = lc.read_image("scan.nii.gz")
    assert scaled.dtype == np.float32
    assert_allclose(scaled, nibabel.load("scan.nii.gz").get_fdata().T, rtol=1e-7)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
@pytest.mark.parametrize("suffix", ["nii", "nrrd", "mha", "dcm"])
def test_a_name_that_is_not_utf8(suffix):
    os.rename(write(f"a.{suffix}", ORGAN), name := os.fsdecode(b"caf\xe9.") + suffix)
    assert_array_equal(lc.read_image(name), ORGAN)


@pytest.mark.parametrize("dtype", [np.int16, np.uint8])
def test_labels_that_a_scale_left_near_whole_numbers(dtype):
    labels = ORGAN * 7.0 - (ORGAN == 2) * 15
    nibabel.save(nibabel.Nifti1Image(labels.T, np.eye(4), dtype=dtype), "labels.nii")
    assert (labels != nibabel.load("labels.nii").get_fdata().T).any()
    assert_array_equal(read_mask("labels.nii", VOLUME), labels)
    assert_array_equal(read_mask(write("labels.nrrd", ORGAN * 1.00002), VOLUME), ORGAN)


@pytest.mark.parametrize("suffixes", [("nii.gz", "nrrd"), ("nrrd", "mha"), ("mha", "nii")])
def test_a_mask_is_placed_by_its_geometry(suffixes):
    scan = write(f"scan.{suffixes[0]}", placed(VOLUME))
    for order, flips in zip(permutations(range(3)), product([True, False], repeat=3), strict=False):
        for organ in (placed(ORGAN), placed(ORGAN)[3:25, 2:9, 1:4]):
            organ = itk.Flip(itk.PermuteAxes(organ, order), flips)
            assert_array_equal(read_mask(write(f"organ.{suffixes[1]}", organ), scan), ORGAN)


def test_a_mask_of_one_slice_is_not_repeated():
    mask = write("organ.nrrd", placed(ORGAN)[:, :, 2:3])
    expected = ORGAN * (np.arange(5) == 2)[:, None, None]
    assert_array_equal(read_mask(mask, write("scan.nii", placed(VOLUME))), expected)


def test_a_mask_may_be_larger_only_where_it_is_empty():
    mask = write("organ.nrrd", placed(ORGAN))
    assert_array_equal(read_mask(mask, write("a.nii", placed(VOLUME)[2:, :, :4])), ORGAN[:4, :, 2:])
    with pytest.raises(ValueError, match="outside the image"):
        read_mask(mask, write("a.nii", placed(VOLUME)[9:]))


def test_a_mask_serves_every_point_in_time():
    affine = nibabel.load(write("organ.nii", placed(ORGAN))).affine
    nibabel.save(nibabel.Nifti1Image(np.stack([VOLUME] * 2).T, affine), "scan.nii")
    assert_array_equal(read_mask("organ.nii", "scan.nii"), [ORGAN] * 2)


def test_nrrd_in_right_anterior_superior_space():
    affine = nibabel.load(write("scan.nii", placed(VOLUME))).affine
    place = {"space": "RAS", "space directions": affine[:3, :3].T, "space origin": affine[:3, 3]}
    nrrd.write("organ.nrrd", ORGAN[:3], place, index_order="C")
    assert_array_equal(read_mask("organ.nrrd", "scan.nii"), ORGAN)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.SetSpacing((0.71, 0.8, 2.5)),
        lambda image: image.SetSpacing((1.4, 1.6, 2.5)),
        lambda image: image.SetOrigin((-120.0, 45.1, -700.9)),
        lambda image: image.SetDirection(np.eye(3).ravel()),
    ],
)
def test_a_mask_on_another_grid_is_refused(change):
    change(organ := placed(ORGAN))
    with pytest.raises(ValueError, match=r"organ\.nii lies on another grid"):
        read_mask(write("organ.nii", organ), write("scan.nii", placed(VOLUME)))


def test_a_mask_that_says_nothing_of_its_place_is_taken_voxel_for_voxel():
    scan = write("scan.nii", placed(VOLUME))
    nibabel.save(nibabel.Nifti1Image(ORGAN.T, np.eye(4)), "nibabel.nii")
    nibabel.save(nibabel.Nifti1Image(ORGAN.T, None), "no affine.nii")
    nrrd.write("pynrrd.nrrd", ORGAN, index_order="C")
    np.save("numpy.npy", ORGAN)
    for mask in (
        write("itk.mha", ORGAN),
        "nibabel.nii",
        "no affine.nii",
        "pynrrd.nrrd",
        "numpy.npy",
    ):
        assert_array_equal(read_mask(mask, scan), ORGAN)
    assert_array_equal(read_mask(write("organ.nii", placed(ORGAN)), VOLUME), ORGAN)
    with pytest.raises(ValueError, match="another grid"):
        read_mask(write("itk.mha", ORGAN[:3]), scan)


def test_channel_files_must_share_a_grid():
    paths = write("t1.nii", placed(VOLUME)), write("t2.nii", itk.Flip(placed(VOLUME), [True] * 3))
    with pytest.raises(ValueError, match="channel 1 lies on another grid"):
        open_image(paths, ReadOptions(channel_axis=-1))


@pytest.mark.parametrize("binary", [None, False, True])
@pytest.mark.parametrize("element", [None, False, True])
@pytest.mark.parametrize("step", [1, -1])
def test_metaimage_has_the_byte_order_that_itk_reads(binary, element, step):
    tags = [("BinaryDataByteOrderMSB", binary), ("ElementByteOrderMSB", element)][::step]
    lines = "".join(f"{name} = {value}\n" for name, value in tags if value is not None)
    header = METAIMAGE + lines + "ElementDataFile = LOCAL\n"
    Path("a.mha").write_bytes(header.encode() + VOLUME.tobytes())
    assert_array_equal(lc.read_image("a.mha"), itk.GetArrayFromImage(itk.ReadImage("a.mha")))


def write_nifti(name, voxels, unit, spacing=40):
    affine = np.diag([spacing, spacing, 2 * spacing, 1.0])
    affine[:3, 3] = 7 * spacing
    image = nibabel.Nifti1Image(voxels.T, affine)
    image.header.set_xyzt_units(unit, "sec")
    nibabel.save(image, name)
    return name


@pytest.mark.parametrize("suffix", ["nii", "nrrd", "mha"])
@pytest.mark.parametrize(("unit", "spacing"), [("micron", 40), ("meter", 0.002), ("mm", 3)])
def test_a_mask_from_itk_fits_nifti_in_any_unit(unit, spacing, suffix):
    scan = write_nifti("scan.nii", VOLUME, unit, spacing)
    organ = itk.GetImageFromArray(ORGAN)
    organ.CopyInformation(itk.ReadImage(scan))
    for each in (organ, organ[2:25, 1:12, 1:4]):
        assert_array_equal(read_mask(write(f"organ.{suffix}", each), scan), ORGAN)


def test_a_mask_that_names_no_unit_may_have_its_images():
    scan = write_nifti("scan.nii", VOLUME, "micron")
    whole = nibabel.load(write_nifti("organ.nii", ORGAN, "unknown"))
    nibabel.save(whole.slicer[2:25, 1:12], "crop.nii")
    for mask in ("organ.nii", "crop.nii"):
        assert_array_equal(read_mask(mask, scan), ORGAN)
    with pytest.raises(ValueError, match=r"voxels of 40x40x80 .* voxels of 0.04x0.04x0.08"):
        read_mask(write_nifti("organ.nii", ORGAN, "mm"), scan)
