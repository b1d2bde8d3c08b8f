import pytest

import cismo
from tests.support.small_files import tabs


@pytest.fixture
def build_from_texts(tmp_path, write):
    """Options that name files take the files' text."""

    def build_from_texts(**options):
        texts = {name for name, value in options.items() if isinstance(value, str) and "\n" in value}
        paths = {name: write(name, tabs(options[name])) for name in texts}
        return cismo.build(tmp_path / "s", force=True, threads=1, **options | paths)

    return build_from_texts
