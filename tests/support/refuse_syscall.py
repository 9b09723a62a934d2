"""Runs a command under a seccomp filter that fails one system call.

Usage: refuse_syscall.py SYSCALL ERRNO MIN_THIRD_ARGUMENT COMMAND...
"""

import os
import sys

import seccomp  # type: ignore

if __name__ == "__main__":
    syscall_name, error_number, min_third_argument, *command = sys.argv[1:]
    syscall_filter = seccomp.SyscallFilter(seccomp.ALLOW)
    syscall_filter.add_rule(seccomp.ERRNO(int(error_number)), syscall_name,
                            seccomp.Arg(2, seccomp.GE, int(min_third_argument)))
    syscall_filter.load()
    os.execvp(command[0], command)
