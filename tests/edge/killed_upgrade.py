"""Upgrades copies of a state folder, and kills each upgrade at a later call to SQLite or the system.

Usage: python -m tests.edge.killed_upgrade STATE COPIES. The last copy's upgrade is the first that was not killed.
"""

import os
import shutil
import signal
import sqlite3
import sys
from itertools import count
from pathlib import Path

from edge.app.state_folder import upgrade

SYSTEM_CALLS = (os.replace, os.unlink, os.fsync, os.chmod, os.chown)
STATEMENTS_PER_KILL = 16


def kill_at(step):
    statements, steps = count(), count()

    def count_call(_, event, function):
        if event == "c_return":
            is_statement = isinstance(function.__self__, sqlite3.Connection)
            is_step = function in SYSTEM_CALLS or (is_statement and next(statements) % STATEMENTS_PER_KILL == 0)
            if is_step and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count_call)


if __name__ == "__main__":
    for step in count():
        state = shutil.copytree(sys.argv[1], Path(sys.argv[2], f"{step:03}"))
        if not os.fork():
            kill_at(step)
            upgrade(state)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
            sys.exit(status)
