"""The OpenCV and RealSense drivers, with their real libraries and a stand-in for the device."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from filming import need_cameras

from hilctl.config import CameraConfig
from hilctl.errors import ConfigError, DeviceError

need_cameras()
ORANGE = np.full((48, 64, 3), (250, 120, 10), np.uint8)
LINK = SimpleNamespace(now=time.monotonic)


def host(driver, size=(64, 48), latency=0.0, **options):
    from hilctl.drivers.cameras.host import CameraHost

    config = CameraConfig(driver=driver, width=size[0], height=size[1], latency=latency, options=options)
    return CameraHost("a", config, LINK)


def is_orange(picture):
    from hilctl.files.recording.h264 import decode

    return abs(decode(picture.data).astype(int) - ORANGE).max() <= 4


@pytest.fixture
def webcam(monkeypatch):
    """As OpenCV's V4L2 backend: BGR, the nearest size that it has, and the buffer's stamp in ms."""
    cv2 = pytest.importorskip("cv2")
    device = SimpleNamespace(isOpened=lambda: True, release=lambda: None, set=lambda *_: True)
    device.properties = {cv2.CAP_PROP_FPS: 30.0, cv2.CAP_PROP_POS_MSEC: 1000 * time.monotonic() - 40}
    device.get, device.read = device.properties.get, lambda: (True, ORANGE[..., ::-1].copy())
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: device)
    return cv2, device


def test_a_webcam_gives_rgb_at_the_kernels_stamp(webcam):
    cv2, device = webcam
    camera = host("opencv", latency=0.01)
    picture = camera.capture()
    assert is_orange(picture)
    assert picture.stamp == pytest.approx(device.get(cv2.CAP_PROP_POS_MSEC) / 1000 - 0.01, abs=1e-6)
    with pytest.raises(DeviceError, match="are 64×48, and not 32×24"):
        host("opencv", (32, 24)).capture()
    device.properties[cv2.CAP_PROP_POS_MSEC] = 1000 * time.time()
    with pytest.raises(DeviceError, match="another clock"):
        camera.capture()
    device.read = lambda: (False, None)
    with pytest.raises(DeviceError, match="no more pictures"):
        camera.capture()
    device.properties[cv2.CAP_PROP_FPS] = 15.0
    with pytest.raises(DeviceError, match="offers 15 pictures a second"):
        host("opencv")


def test_what_is_no_camera_is_refused(tmp_path):
    pytest.importorskip("cv2")
    with pytest.raises(DeviceError, match="does not open as a camera"):
        host("opencv", device=str(tmp_path / "video9"))
    with pytest.raises(ConfigError, match="not a camera's driver"):
        host("sim-tracker")


@pytest.mark.parametrize("domain", ["global_time", "system_time", "hardware_clock"])
def test_a_realsense_is_stamped_on_the_cells_clock(monkeypatch, domain):
    rs = pytest.importorskip("pyrealsense2")
    assert all(hasattr(rs.pipeline, name) for name in ("start", "wait_for_frames", "stop"))
    assert all(hasattr(rs.frame, f"get_{name}") for name in ("timestamp", "frame_timestamp_domain", "data"))
    origin = 1234.0 - time.monotonic() if domain == "hardware_clock" else time.time() - time.monotonic()
    ages, captured = [0.0, 0.05], []

    def wait_for_frames(_):
        if not ages:
            raise RuntimeError("no frame came")
        captured.append(time.monotonic())
        time.sleep(ages.pop(0))
        frame = SimpleNamespace(get_data=lambda: ORANGE, get_timestamp=lambda: 1000 * (captured[-1] + origin))
        frame.get_frame_timestamp_domain = lambda: getattr(rs.timestamp_domain, domain)
        return SimpleNamespace(get_color_frame=lambda: frame)

    pipeline = SimpleNamespace(start=lambda _: None, wait_for_frames=wait_for_frames, stop=lambda: None)
    monkeypatch.setattr(rs, "pipeline", lambda: pipeline)
    camera = host("realsense", serial="123")
    first, late = camera.capture(), camera.capture()
    assert is_orange(late)
    assert first.stamp == pytest.approx(captured[0], abs=0.5)
    assert late.stamp - first.stamp == pytest.approx(captured[1] - captured[0], abs=0.02)
    with pytest.raises(DeviceError, match="no frame came"):
        camera.capture()
