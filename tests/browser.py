"""Debian's Chromium under Playwright, with WebGL drawn in software."""

import shutil
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import sync_playwright

FLAGS = ["--no-sandbox", "--enable-unsafe-swiftshader", "--no-proxy-server"]


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium: source .ci/install-console")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=FLAGS)) as browser,
    ):
        yield browser
