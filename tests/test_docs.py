import json
import re
import shlex

import pytest
import yaml

from scripts.reference import pages
from tests.support.folder import REPOSITORY, applied, cronctl, stored

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
GUIDE = (REPOSITORY / "docs/getting-started.md").read_text("utf-8")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_generated_pages_are_current():
    assert [path.name for path, text in pages().items() if path.read_text("utf-8") != text] == [], "run make docs"


@pytest.mark.parametrize(
    "block",
    [block for page in PAGES for block in blocks(page.read_text("utf-8"), "yaml")],
    ids=lambda block: block.split()[1],
)
def test_yaml_in_the_docs_is_valid(project, block):
    name = block.split()[1]
    project.write(name, block)
    if name == ".pre-commit-config.yaml":
        [hook] = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_bytes())
        assert yaml.safe_load(block)["repos"][0]["hooks"] == [{"id": hook["id"]}]
    else:
        project.write("jobs/_defaults.yaml", "schedule: {tz: UTC}")
        assert f"{int(name != 'cronctl.yaml')} job" in cronctl("validate", "--strict").out


@pytest.mark.parametrize("section", ["If you run OpenClaw", "If you do not"])
def test_the_guide_can_be_followed(bare, isolated, section):
    if "OpenClaw" in section:
        jobs = [stored("1", name="Morning Brief", payload={"kind": "agentTurn", "message": "Hi", "model": "openai/x"})]
        bare.write(isolated / ".openclaw/cron/jobs.json", json.dumps({"version": 1, "jobs": jobs}))
    text = GUIDE.partition(f"## {section}\n")[2].partition("\n## ")[0]
    lines = [line.removeprefix("$ ") for block in blocks(text, "console") for line in block.splitlines()]
    assert len(lines) >= 6
    if "OpenClaw" in section:
        lines += re.findall(r"\| `(cronctl .*)` \|", GUIDE)
    for line in lines:
        arguments = shlex.split(line)[1:]
        cronctl(*arguments, *["--yes"] * (arguments == ["rollback"]), code=int(arguments == ["status"]))
    applied()


def test_the_python_example_runs(project, capsys):
    project.job("job")
    [code] = blocks((REPOSITORY / "docs/commands.md").read_text("utf-8"), "python")
    exec(code, {})
    assert capsys.readouterr().out == "create job False\n1 done; 0 left because of drift\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path
        assert target.is_file(), path
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower(), anchor
