import sys

from kernelscope_app.cli.main import main

sys.exit(main())
