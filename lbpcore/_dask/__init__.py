"""What `lbpcore.dask` stands on."""
