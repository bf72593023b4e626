"""Meta's emulated Quest 3, in Chromium."""

import pytest
from devices import INSTALLED

IWER = INSTALLED / "iwer/iwer.min.js"
BUTTONS = {
    "grip": "squeeze",
    "trigger": "trigger",
    "record": "a-button",
    "align": "b-button",
    "reset": "thumbstick",
}
FORWARD_LEFT_UP = [(0, 0, -1), (-1, 0, 0), (0, 1, 0)]

INSTALL = """
;window.device = new IWER.XRDevice({...IWER.metaQuest3, interactionMode: "%s"});
device.installRuntime({forceInstall: true});
window.hand = device.controllers.right;

// The emulator calls every position a guess, where a real headset does so only on losing the controller.
window.guessing = false;
Object.defineProperty(XRPose.prototype, "emulatedPosition", {get: () => guessing});

window.pulses = [];
hand.inputSource.gamepad.hapticActuators[0].pulse = (strength) => pulses.push(strength);

window.frames = async (count) => { while (count--) await new Promise(requestAnimationFrame); };
window.glide = async (by, seconds) => {
  const [from, start] = [[...hand.position.vec3], performance.now()];
  for (let s = 0; s < 1; await frames(1)) {
    s = Math.min((performance.now() - start) / 1000 / seconds, 1);
    hand.position.set(...from.map((x, i) => x + by[i] * s * s * (3 - 2 * s)));
  }
  await frames(2);
};
"""


class Headset:
    def __init__(self, browser, link, phone=False, size=(320, 240)):
        if not IWER.exists():
            pytest.skip("needs iwer: source .ci/install-webxr")
        viewport = {"width": size[0], "height": size[1]}
        self.page = browser.new_context(ignore_https_errors=True, viewport=viewport).new_page()
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.add_init_script(IWER.read_text() + INSTALL % ("screen-space" if phone else "world-space"))
        self.page.goto(link)
        self.run = self.page.evaluate

    def start(self):
        self.page.click("#start")
        self.page.wait_for_selector("#lobby", state="hidden")
        return self

    def press(self, button, value=1):
        self.run("([id, value]) => (hand.updateButtonValue(id, value), frames(4))", [BUTTONS[button], value])

    def release(self, button):
        self.press(button, 0)

    def click(self, button):
        self.press(button)
        self.release(button)

    def flick(self, way):
        """Push the stick for `good`, or pull it for `redo`."""
        for y in {"good": -1, "redo": 1}[way], 0:
            self.run("(y) => (hand.updateAxes('thumbstick', 0, y), frames(4))", y)

    def glide(self, by, seconds):
        self.run("([by, seconds]) => glide(by, seconds)", [list(by), seconds])

    def align(self, forward=(0, 0, -1)):
        self.press("align")
        self.glide([0.2 * x for x in forward], 0.1)
        self.release("align")

    @property
    def state(self):
        return self.page.text_content("#state")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.context.close()
        assert not self.errors
