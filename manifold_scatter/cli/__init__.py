"""The ``manifold-scatter`` command. A command's module is imported only when it runs."""

import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType

from ..errors import InputError, RepairWarning
from ..progress import show_progress
from .parser import build_parser
from .printing import one_line


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser()
    options = parser.parse_args(arguments)
    if options.command is None:
        parser.print_help()
        return 0
    # A command on many files lists here those that it could not use, and goes on without them.
    options.failures = []
    try:
        # Repairs are held back, so that a failure is one line.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RepairWarning)
            command = _import_command(options.command)
            with show_progress():
                report = command.run(options)
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            print(f"note: {one_line(message)}", file=sys.stderr)
        print(*report, sep="\n", flush=True)
    except InputError as error:
        return _fail(str(error))
    except MemoryError as error:
        return _fail(f"not enough memory for this job ({str(error) or 'an allocation failed'})")
    except (RuntimeError, ImportError) as error:
        # Neither torch's CPU allocator nor the loader of libraries raises MemoryError.
        if not any(
            words in str(error) for words in ("allocate memory", "out of memory", "failed to map")
        ):
            raise
        return _fail("not enough memory for this job (an allocation failed)")
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:
        # The reader has left; Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        for failure in options.failures:
            _fail(failure)
    return int(bool(options.failures))


def _fail(message: str, status: int = 1) -> int:
    print(f"error: {one_line(message)}", file=sys.stderr)
    return status


def _import_command(name: str) -> ModuleType:
    """Libraries live until the exit, so searching them for garbage would only cost a second."""
    if (module := f"{__name__}.{name}") not in sys.modules:
        gc.disable()
        try:
            importlib.import_module(module)
        finally:
            gc.freeze()
            gc.enable()
    return sys.modules[module]
