"""Controllers and Vive trackers of an OpenXR runtime on this machine, such as SteamVR or Monado."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from hilctl.errors import DeviceError

from ..extras import require
from .display import Display
from .driver import TrackerOptions, TrackerSetup
from .openxr_session import CONTROLLERS, PULSE, ROLES, OpenXRSession
from .streaming import StreamingTracker

NEEDED = ["XR_MND_headless", "XR_KHR_convert_timespec_time"]
VIVE_TRACKERS = "XR_HTCX_vive_tracker_interaction"


class OpenXROptions(TrackerOptions, kw_only=True):
    rate: Annotated[float, Meta(ge=30, le=250)] = 120.0


class OpenXRTracker(StreamingTracker):
    Options = OpenXROptions
    up = "y"

    def __init__(self, setup: TrackerSetup, options: OpenXROptions) -> None:
        self._xr = require("xr", "openxr")
        self._period = 1 / options.rate
        self._recentres, self._tried = 0, False
        self._display = Display(setup.link)
        self.start("the OpenXR runtime gives no input; close its dashboard, and wake the headset")

    def stream(self) -> None:
        xr = self._xr
        try:
            with _hushed() if self._tried else nullcontext():
                self._tried = True
                instance, places = self._instance()
            try:
                self._follow(OpenXRSession(xr, instance, places))
            finally:
                xr.destroy_instance(instance)
        except xr.XrException as error:
            raise DeviceError(
                f"the OpenXR runtime does not answer ({type(error).__name__}); "
                "start SteamVR or Monado, and make it the active runtime"
            ) from None

    def close(self) -> None:
        super().close()
        self._display.close()

    def _instance(self) -> tuple[Any, dict[str, str]]:
        xr = self._xr
        offered = {found.extension_name.decode() for found in xr.enumerate_instance_extension_properties()}
        if missing := [name for name in NEEDED if name not in offered]:
            raise DeviceError(f"the OpenXR runtime lacks {' and '.join(missing)}; use SteamVR or Monado")
        extensions, places = (
            ([*NEEDED, VIVE_TRACKERS], CONTROLLERS | ROLES)
            if VIVE_TRACKERS in offered
            else (NEEDED, CONTROLLERS)
        )
        info = xr.InstanceCreateInfo(
            application_info=xr.ApplicationInfo("hilctl"), enabled_extension_names=extensions
        )
        return xr.create_instance(info), places

    def _follow(self, session: OpenXRSession) -> None:
        pulsed = 0.0
        while not self.closing.wait(self._period - time.monotonic() % self._period):
            stamp = time.monotonic()
            self._recentres += session.handle_events(stamp)
            if (bodies := session.bodies(stamp)) is None:
                self.cause = self.quiet
                continue
            self.deliver(stamp, bodies, str(self._recentres))
            if stamp > pulsed + 3 * PULSE and self._display.view(self.aligned).limit:
                pulsed = stamp
                session.pulse([name for name, body in bodies.items() if body.buttons["grip"] > 0.5])


@contextmanager
def _hushed() -> Iterator[None]:
    """A runtime that is not running prints a dozen lines at every try. The first try has shown them."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
