"""The library in the console."""

import re
import shutil

import pytest
from cells import until
from console_user import learn_line
from playwright.sync_api import expect

import hilctl

pytestmark = pytest.mark.console


def browse(user, ref, kind):
    user.opens("library")
    user.page.locator("#search").fill(f"{ref} {kind}")
    (row := user.page.locator("#entries button")).filter(has_text=ref).click()
    expect(row).to_have_attribute("aria-selected", "true")


def refs(cell, name):
    return [(entry.kind, entry.ref) for entry in cell.list() if entry.name == name]


def test_a_version_shows_its_take_trim_error_and_date_and_takes_a_note(user, cell):
    learn_line(cell, "pour", [0, 0.1, 0], 10)
    cell.learn("pour", start=2, end=8, press=5)
    browse(user, "pour@2", "pmds")
    user.sees("entries", "from pour@1, 2.0 to 8.0 s")
    user.sees("entries", re.compile(r"20\d\d"))
    user.sees("entry-facts", re.compile(r"Error 0\.\d+ mm RMS.*Presses with 5 N"))
    user.page.locator("#note").press_sequentially("a <b>full</b> cup\n")
    until(lambda: "a <b>full</b> cup" in [entry.note for entry in cell.list()])
    user.page.locator("#search").fill("FULL")
    expect(user.page.locator("#entries button")).to_contain_text(["a <b>full</b> cup"])
    user.press("Run…")
    user.sees("run", "Run pour@2")


def test_rename_remove_and_bring_back(user, cell):
    browse(user, learn_line(cell, "old", [0, 0.1, 0], 2), "pmds")
    user.page.locator("#new-name").fill("no/name")
    user.press("Rename")
    user.sees("error", "cannot be a name")
    user.page.locator("#new-name").fill("new")
    user.press("Rename")
    until(lambda: refs(cell, "new") == [("demo", "new@1"), ("model", "new@1")])
    browse(user, "new@1", "pmds")
    user.press("Remove")
    until(lambda: refs(cell, "new") == [("demo", "new@1")])
    user.press("Bring back new@1")
    until(lambda: len(refs(cell, "new")) == 2)


@pytest.mark.parametrize(("kind", "name"), [("take", "trip-1.csv"), ("pmds", "trip-1.skill")])
def test_what_is_exported_is_imported_again(user, cell, tmp_path, kind, name):
    if not refs(cell, "trip"):
        learn_line(cell, "trip", [0, 0.1, 0], 2)
        cell.import_demo(cell.model("trip").rollout(), "trip")  # a file of several pieces
    browse(user, "trip@2" if kind == "take" else "trip@1", kind)
    with user.page.expect_download() as download:
        user.press("Export")
    assert download.value.suggested_filename == (name.replace("1", "2") if kind == "take" else name)
    download.value.save_as(tmp_path / name)
    user.page.locator("#file").set_input_files(tmp_path / name)
    user.sees("notice", "Imported trip")
    if kind == "take":
        assert cell.demo("trip-1").position == pytest.approx(cell.demo("trip@2").position)
    else:
        assert (cell.model("trip@2").table == cell.model("trip@1").table).all()


def test_a_file_that_is_no_recording_is_refused_by_its_own_name(user, cell, tmp_path):
    (tmp_path / "my notes.csv").write_text("buy milk\n")
    before = cell.list()
    user.page.locator("#file").set_input_files(tmp_path / "my notes.csv")
    user.sees("error", re.compile("my notes.csv", re.I))
    assert cell.list() == before


def test_a_thousand_takes_are_searched_and_only_a_screenful_is_drawn(up, user, cell):
    cell.import_demo(hilctl.Trajectory([0, 1], [(0.3, 0, 0.3), (0.3, 0.1, 0.3)]), "many")
    folder = up.home / "library" / "demos" / "many"
    for version in range(2, 1001):
        shutil.copytree(folder / "1", folder / str(version))
    user.opens("library")
    user.page.locator("#search").fill("many")
    user.sees("more", "950 more")
    expect(user.page.locator("#entries button")).to_have_count(50)
    browse(user, "many@777", "take")


def test_a_skill_is_learned_with_a_force_and_an_impedance(user, cell):
    learn_line(cell, "polish", [0, 0.1, 0], 3)
    browse(user, "polish@1", "take")
    user.press("Learn…")
    user.page.get_by_text("Contact and stiffness").click()
    user.page.locator("#touch").select_option("press")
    user.page.locator("#touch-amount").fill("8")
    user.page.locator("#springy").check()
    user.page.locator("#across").fill("400")
    user.press("Learn")
    user.sees("traits", "Impedance 400, 400, 2000 N/m · Presses with 8 N")
    skill = cell.model("polish@2").skill
    assert (skill.press, skill.impedance[0][1:4]) == (8, (400, 400, 2000))
