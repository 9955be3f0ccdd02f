"""Ending a child's whole process tree even if this process is killed with no chance to do so."""

import ctypes
import subprocess
import sys
from collections.abc import Callable
from functools import partial

if sys.platform == "win32":
    _EXTENDED_LIMITS, _KILL_ON_CLOSE, _TERMINATE_AND_SET_QUOTA = 9, 0x2000, 0x0101

    def tie_to_this_process(pid: int) -> Callable[[], object]:
        """Returns the function that unties it. A job ends with its last handle, which is ours."""
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, whose fifth word is its flags.
        limits = (ctypes.c_uint32 * (36 if sys.maxsize > 2**32 else 28))(0, 0, 0, 0, _KILL_ON_CLOSE)
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        process = ctypes.c_void_p(kernel.OpenProcess(_TERMINATE_AND_SET_QUOTA, False, pid))
        kernel.AssignProcessToJobObject(job, process)
        kernel.CloseHandle(process)
        return partial(kernel.CloseHandle, job)

else:

    def tie_to_this_process(pid: int) -> Callable[[], object]:
        """Returns the function that unties it. A shell waits on a pipe that closes as we end."""
        watcher = subprocess.Popen(
            ["/bin/sh", "-c", f"read -r untied || kill -s KILL -- -{pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        return partial(watcher.communicate, b"\n")
