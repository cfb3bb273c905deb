"""The suffixes of the image files that can be read."""

RASTER = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".j2k", ".j2c", ".jpx"),
    *(".avif", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".pbm", ".pnm", ".ras", ".sun"),
)
TIFF = (
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".ptif", ".ptiff", ".gtif", ".gtiff", ".cog"),
    *(".svs", ".ndpi", ".qptiff", ".scn", ".bif", ".lsm", ".stk"),
)
DICOM = (".dcm", ".dicom", ".ima")
NIFTI = (".nii", ".nii.gz")
NRRD = (".nrrd", ".nhdr")
METAIMAGE = (".mha", ".mhd")

SUFFIXES = (*RASTER, *TIFF, *DICOM, *NIFTI, *NRRD, *METAIMAGE, ".npy")
