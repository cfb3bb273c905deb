"""DICOM files, which pydicom reads."""
