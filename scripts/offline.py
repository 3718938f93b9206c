"""Run a command where only loopback exists, so that a gateway or browser under test can reach nothing else.

Where the system has no network namespaces (macOS, some CI hosts) the command just runs; the programs under test have
their outbound features switched off as well.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 1

if __name__ == "__main__":
    command = sys.argv[1:]
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if command[0] == "--inside":
        command = command[1:]
        fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    elif (
        shutil.which("unshare") and not subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode
    ):
        command = [*unshare, sys.executable, __file__, "--inside", *command]
    os.execvp(command[0], command)
