import subprocess
import sys

import numpy as np
import pytest

import lbpcore as lc

itk = pytest.importorskip("SimpleITK")
VOLUME = np.random.default_rng(0).integers(-1000, 2000, (5, 20, 30), np.int16)
SUFFIXES = ["nii", "nii.gz", "nrrd", "mha", "mhd"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_volumes_are_slice_row_column(tmp_path, suffix):
    itk.WriteImage(itk.GetImageFromArray(VOLUME), path := str(tmp_path / f"scan.{suffix}"))
    np.testing.assert_array_equal(lc.read_image(path), VOLUME, strict=True)
    found = lc.extract(lc.LBPTOP(), [path], norm=None)
    np.testing.assert_array_equal(found[0], lc.lbp_top(VOLUME).ravel())


@pytest.mark.parametrize("name", ["slice.dcm", "IM0001"])
def test_dicom_is_in_its_real_units(tmp_path, name):
    image = itk.GetImageFromArray(VOLUME[:1] * 2.0)
    tags = {"0008|0060": "CT", "0028|1052": "-2048", "0028|1053": "2", "0028|0100": "16"}
    for tag, value in (tags | {"0028|0101": "16", "0028|0102": "15", "0028|0103": "0"}).items():
        image.SetMetaData(tag, value)
    itk.WriteImage(image, path := str(tmp_path / name), imageIO="GDCMImageIO")
    assert (VOLUME[0] + 1024).tobytes() in (tmp_path / name).read_bytes()
    np.testing.assert_array_equal(lc.read_image(path), VOLUME[0] * 2)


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
