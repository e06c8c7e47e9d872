"""The `unitrace` command. Its modules import heavy libraries only inside the functions that need them."""

import os
import sys


def main() -> None:
    # The analysis multiplies no matrices, and starting a thread for each core would only slow numpy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from unitrace._cli._app import cli

    try:
        try:
            cli(prog_name="unitrace")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
