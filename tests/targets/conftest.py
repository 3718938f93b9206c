import pytest

from tests.support.servers import NEW, OLD


def real(name):
    return pytest.param(name, marks=[pytest.mark.integration, pytest.mark.xdist_group(name)])


@pytest.fixture(params=["store", "split-store", real(OLD), real(NEW), real("temporal")])
def target(request, project):
    """The project, pointed at each kind of target in turn."""
    project.kind = request.param
    if request.param in (OLD, NEW):
        request.getfixturevalue("use_gateway")(request.param)
    elif request.param == "temporal":
        request.getfixturevalue("use_temporal")()
    elif request.param == "split-store":
        project.write(".cronctl/jobs-state.json", '{"version": 1, "jobs": {}}')
    return project
