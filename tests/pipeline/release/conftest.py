import pytest

from tests.hub_server import HubServer


@pytest.fixture(params=["folder", "s3", "hub"])
def target(request, monkeypatch):
    if request.param == "hub":
        with HubServer() as server:
            monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.url)
            files = server.url + "/{repo_id}/resolve/{revision}/{filename}"
            monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", files)
            monkeypatch.setenv("HF_TOKEN", "hf_test")
            yield "hf://a/b"
    elif request.param == "s3":
        request.getfixturevalue("bucket")
        yield "s3://bucket/out"
    else:
        yield "out"
