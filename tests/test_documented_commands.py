"""Every `$ trackstress` line of the README and the docs, typed into one folder in reading order."""

import json
import re
import shlex
from pathlib import Path

import cv2
import pytest
import typer.main
import yaml
from typer.testing import CliRunner

from orchestrator import api
from orchestrator.cli import app
from tests.helpers import save_job, shrunk
from workers.synthetic.film import SyntheticClips

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OUTPUTS = ("report.html", "table.tex", "figures/*.pdf", "iou.mp4", "delivered/*.png", "export/*/*")


def typed_commands():
    for page in PAGES:
        for line in re.findall(r"^\$ (trackstress .*)", page.read_text(), re.MULTILINE):
            yield from (shlex.split(part, comments=True)[1:] for part in line.split(" && "))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With the files that the examples name, and a demo cut down to a few frames."""
    monkeypatch.chdir(tmp_path)
    video = cv2.VideoWriter("clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 20, (320, 240))
    for frame in SyntheticClips(0, 1, 3)[0].frames.stream():
        video.write(frame)
    video.release()
    Path("VOT2018.json").write_text(json.dumps({"ants": {"gt_rect": [[1, 2, 30, 40]] * 2}}))
    (runs := Path("results/VOT2018/SiamRPN/baseline/ants")).mkdir(parents=True)
    (runs / "ants_001.txt").write_text("1\n1,2,30,40\n")
    (tmp_path / "demo").mkdir()
    demo = save_job(tmp_path / "demo", shrunk(yaml.safe_load(api.quickstart_job().read_text())))
    monkeypatch.setattr(api, "quickstart_job", lambda: demo)
    return tmp_path


def test_they_run_and_write_what_they_promise(folder, ray_session, capsys):
    commands = list(typed_commands())
    assert {verb for verb, *_ in commands} == set(typer.main.get_command(app).commands)
    for arguments in commands:
        finished = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert (finished.exit_code, bool(finished.stdout)) == (0, True), arguments
    assert [pattern for pattern in OUTPUTS if not any(folder.glob(pattern))] == []
    assert (folder / "results/quickstart/report.html").exists()

    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/jobs.md").read_text(), re.DOTALL)
    exec(example)
    assert "'metric': 'ao'" in capsys.readouterr().out


def test_the_table_of_commands_has_each_with_its_own_options():
    table = re.findall(r"`trackstress (\w+)([^`]*)`", (ROOT / "docs/jobs.md").read_text())
    commands = typer.main.get_command(app).commands
    assert {verb for verb, _ in table} == set(commands)
    for verb, usage in table:
        options = {name for parameter in commands[verb].params for name in parameter.opts}
        assert set(re.findall(r"--[\w-]+", usage)) <= options


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
