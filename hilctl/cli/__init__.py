"""The `hilctl` command. See `docs/cli.md`."""

import atexit
import gc
import os
import sys
from typing import NoReturn

from hilctl.errors import HilctlError, SkillError, StoppedError

from .output import EXIT_CODES, complain


def main(arguments: list[str] | None = None) -> NoReturn:
    # Most of a command's time is imports, and a fifth of that would be searching them for garbage.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        code = _dispatch(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except StoppedError as error:
        complain(str(error))
        code = EXIT_CODES[error.outcome]
    except HilctlError as error:
        complain(str(error))
        code = 5 if isinstance(error, SkillError) else 1
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:  # as with `hilctl list | head`; Python would fail again flushing at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        code = 1
    sys.exit(code)


def _dispatch(arguments: list[str]) -> int | None:
    # Loading the parser takes longer than these do altogether.
    if arguments in (["stop"], ["status"], ["status", "--json"]):
        from .state import status, stop

        stop() if arguments == ["stop"] else status(json="--json" in arguments)
        return 0
    if arguments in (["list"], ["list", "--json"]):
        from .listing import list_

        list_(json="--json" in arguments)
        return 0
    from .commands import parse_and_run

    return parse_and_run(arguments)
