import os
import sys

# `python -m` puts the working folder first, where a random.py would be taken for Python's own.
if not sys.flags.safe_path and sys.path[0] == os.getcwd():
    del sys.path[0]

from kernelscope_app.cli.main import main

sys.exit(main())
