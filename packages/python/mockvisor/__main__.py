"""`python -m mockvisor`, for an environment whose commands are not on PATH."""

import os
import subprocess
import sys

from mockvisor._server import find_binary

command = [str(find_binary()), *sys.argv[1:]]
if sys.platform == "win32":
    sys.exit(subprocess.call(command))
os.execv(command[0], command)
