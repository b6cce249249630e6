import gzip

import pytest


@pytest.fixture
def file(tmp_path):
    """Write a file of text or bytes, gzipped if its name says so."""

    def file(name, content):
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
        return tmp_path / name

    return file
