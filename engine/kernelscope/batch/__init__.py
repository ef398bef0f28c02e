"""One task on many images: here, in worker processes, or on a Dask cluster. No Qt."""
