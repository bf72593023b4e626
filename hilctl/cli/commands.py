"""The table of commands. Each is loaded only when it is asked for."""

from difflib import get_close_matches

from cyclopts import App, CycloptsError, Group, Parameter

from .output import complain

COMMANDS = {
    "The cell": {
        "demo": ("demo:demo", "Watch the whole story on the simulated arm, unattended."),
        "up": ("up:up", "Start a cell: the arm, its trackers, control, teach and the console."),
        "status": ("state:status", "Show the mode, the pose, the running skill and any fault."),
        "stop": ("state:stop", "Brake the arm and hold it."),
        "recover": ("modes:recover", "Clear a fault, and start again whatever has died."),
    },
    "Teaching": {
        "record": ("record:record", "Record a demonstration, by hand or with a tracker."),
        "import": ("library:import_", "Add a demonstration or a skill from a file."),
        "learn": ("learn:learn", "Fit a model to a demonstration."),
        "correct": ("correct:correct", "Run a skill softly, and mend it by leading the tool."),
        "edit": ("correct:edit", "Splice a new take into a skill, or change the speed of a part."),
        "plot": ("library:plot", "Draw a demonstration, a model or a finished run."),
    },
    "The library": {
        "list": ("listing:list_", "List the demonstrations and models in the library."),
        "runs": ("listing:runs", "Show the errors and forces of the latest runs."),
        "note": ("tidy:note", "Attach a note to a demonstration or a model."),
        "mark": ("tidy:mark", "Say whether a demonstration succeeded, or what its task is."),
        "rename": ("tidy:rename", "Give a skill and its demonstrations another name."),
        "remove": ("tidy:remove", "Move demonstrations and models into the bin."),
        "restore": ("tidy:restore", "Bring them back from the bin."),
        "export": ("library:export", "Write a demonstration, or a skill with its takes, to a file."),
    },
    "Moving": {
        "run": ("run:run", "Perform a skill. While one is running, swap to another."),
        "resume": ("run:resume", "Go on with the last run, from where it was stopped."),
        "adjust": ("run:adjust", "Change the speed, goal or obstacles of the running skill."),
        "move": ("move:move", "Move the tool to a pose or by a step, or the joints."),
        "save-pose": ("move:save_pose", "Save where the arm is now, under a name."),
        "save-sequence": ("move:save_sequence", "Save a sequence of skills and poses, under a name."),
        "home": ("run:home", "Move the arm to its home position."),
        "gripper": ("modes:gripper", "Open or close the gripper."),
        "guide": ("modes:guide", "Let a hand move the arm freely."),
        "teleop": ("modes:teleop", "Have the arm follow a VR controller or a tracked wand."),
    },
    "Setting up": {
        "doctor": ("doctor:doctor", "Check a cell without moving it."),
        "commission": ("commission:commission", "Measure the arm with slow moves, and tune control to it."),
        "tare": ("commission:tare", "Zero the force reading while nothing touches the arm."),
        "payload": ("payload:payload", "Measure and set the load that the arm carries."),
        "calibrate": ("calibrate:calibrate", "Find where a tracker stands relative to the robot."),
        "keys": ("keys:keys", "Make the keys for a cell on several machines."),
    },
}

_HELP = """Show a robot arm a motion once, and have it performed.

New here? `hilctl demo` needs no robot. To try it yourself, keep `hilctl up sim` running in one
terminal, and in another:

```
hilctl record wipe          # or: hilctl import wipe.csv --name wipe
hilctl learn wipe
hilctl run wipe --wait
```

`hilctl COMMAND --help` tells more. HILCTL_HOME chooses the library and the cell.
"""


def build(chosen: str | None = None) -> App:
    app = App(
        name="hilctl",
        help=_HELP,
        default_parameter=Parameter(negative_bool=(), negative_iterable=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for title, commands in COMMANDS.items():
        group = Group.create_ordered(title)
        for place, (name, (where, summary)) in enumerate(commands.items()):
            shown = None if name == chosen else summary  # None leaves the command its whole docstring
            app.command(f"hilctl.cli.{where}", name=name, help=shown, group=group, sort_key=place)
    return app


def parse_and_run(arguments: list[str]) -> int | None:
    known = [name for commands in COMMANDS.values() for name in commands]
    chosen = arguments[0] if arguments and arguments[0] in known else None
    if arguments and not chosen and not arguments[0].startswith("-"):
        near = get_close_matches(arguments[0], known, 1)  # cyclopts would load every command to find it
        advice = f"did you mean {near[0]}?" if near else "see `hilctl --help`"
        complain(f"there is no command {arguments[0]!r}; {advice}")
        return 2
    try:
        code: int | None = build(chosen)(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        error.verbose = False
        cause = str(error) if str(error).endswith((".", "?")) else f"{error}."
        complain(f"{cause} See `hilctl {f'{chosen} ' if chosen else ''}--help`.")
        return 2
    return code
