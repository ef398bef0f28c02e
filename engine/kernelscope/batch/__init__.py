"""A workflow over many images: here, in worker processes, or on a Dask cluster."""
