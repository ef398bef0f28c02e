import os

os.environ["QT_QPA_PLATFORM"] = "offscreen"
# The layer that aborts when numba is entered from two threads, so that such a bug cannot hide.
os.environ["NUMBA_THREADING_LAYER"] = "workqueue"

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
