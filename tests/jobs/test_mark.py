import json

from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from cronctl.jobs.mark import Mark, find_mark, remarked, strip_marks
from cronctl.jobs.normal import digest
from cronctl.jobs.schema import job_schema, project_schema
from tests.support.folder import REPOSITORY

NAMES = st.text(min_size=1, max_size=12)
DESCRIPTIONS = st.lists(st.sampled_from(["[cronctl ", "a/b ", "0f", "]", "[", " ", "\n", "note"]), max_size=12).map(
    "".join
)


@given(NAMES, NAMES, DESCRIPTIONS)
def test_a_mark_reads_back_from_any_description(project, job_id, description):
    mark = Mark(project, job_id, "0123abcd")
    text = remarked({"description": description}, mark)
    assert find_mark(text) == mark == find_mark(f"before {text} and after")
    assert find_mark(strip_marks(text)) is None
    assert strip_marks(text) == strip_marks(description)


def test_the_hash_of_format_1_never_changes(project):
    project.job("job", schedule={"every": "1h", "anchorMs": 5}, payload={"message": "你好"}, runtime={"retries": 1})
    assert digest(project.definition("job")) == "f78f1aab6ab3"


def test_the_schemas_are_valid_and_describe_every_field():
    for path in (REPOSITORY / "schemas").iterdir():
        Draft202012Validator.check_schema(json.loads(path.read_bytes()))

    def undescribed(field):
        below = [*field.fields.values(), *filter(None, [field.item])]
        return [key for key, child in field.fields.items() if not child.schema.get("description")] + [
            key for child in below for key in undescribed(child)
        ]

    assert undescribed(job_schema()) + undescribed(project_schema()) == []
