"""Processes that start warm. Each is still a process of its own, with real standard streams."""

import atexit
import multiprocessing
import os
import sys

CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()


def warm_process(target, *arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.warm"])
    return context.Process(target=target, args=arguments)


def run_command(folder, arguments, streams, environment):
    from wiregate.cli.main import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, flags in enumerate((os.O_RDONLY, os.O_WRONLY, os.O_WRONLY)):
        os.dup2(os.open(f"{streams}/{number}", flags), number)
    sys.argv, sys.stdin = ["wiregate", *arguments], os.fdopen(0, closefd=False)
    try:
        main()
    finally:
        atexit._run_exitfuncs()
