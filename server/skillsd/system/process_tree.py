"""Starts a process so that all its descendants can be killed, even after it has exited."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cache
from typing import Any
lazy import ctypes
lazy import struct
lazy import weakref

if sys.platform == "win32":
    _CREATE_SUSPENDED = 0x4
    _EXTENDED_LIMIT_INFORMATION_CLASS = 9
    _LIMIT_KILL_ON_JOB_CLOSE = 0x2000
    # JOBOBJECT_EXTENDED_LIMIT_INFORMATION: `LimitFlags`, and zeros in all other fields.
    _LIMIT_INFORMATION_FORMAT = "@16xI2NINII0q48x4N"

    @cache
    def _load_kernel32() -> ctypes.WinDLL:
        kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel32.CreateJobObjectW.restype = ctypes.c_void_p
        return kernel32

    def _check_result(result: int | None) -> int:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

    class ProcessTree:
        """A process in a new job object, which Windows also terminates when skillsd exits."""

        def __init__(self, argv: list[str], **options: Any) -> None:
            kernel32 = _load_kernel32()
            self._job = ctypes.c_void_p(_check_result(kernel32.CreateJobObjectW(None, None)))
            weakref.finalize(self, kernel32.CloseHandle, self._job)
            limits = struct.pack(_LIMIT_INFORMATION_FORMAT, _LIMIT_KILL_ON_JOB_CLOSE, *[0] * 10)
            _check_result(
                kernel32.SetInformationJobObject(
                    self._job, _EXTENDED_LIMIT_INFORMATION_CLASS, limits, len(limits)
                )
            )
            # While suspended, it cannot start a descendant outside the job.
            flags = _CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW
            self.child = subprocess.Popen[bytes](argv, creationflags=flags, **options)
            handle = ctypes.c_void_p(self.child._handle)  # type: ignore[attr-defined]
            try:
                _check_result(kernel32.AssignProcessToJobObject(self._job, handle))
                # `Popen` has closed the thread handle that `ResumeThread` would require.
                ctypes.oledll.ntdll.NtResumeProcess(handle)
            except OSError:
                self.child.kill()
                raise

        def kill_processes(self) -> None:
            _load_kernel32().TerminateJobObject(self._job, 1)

else:

    class ProcessTree:
        """A process in a new session and process group. `options` are those of `Popen`."""

        def __init__(self, argv: list[str], **options: Any) -> None:
            self.child = subprocess.Popen[bytes](argv, start_new_session=True, **options)

        def kill_processes(self) -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.child.pid, signal.SIGKILL)
