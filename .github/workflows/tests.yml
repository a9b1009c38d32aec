name: tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.10", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -e ".[test]"
      - run: python -m pytest -n 2 --dist loadfile
      - run: bash .ci/slow

  oldest-torch:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - run: python -m pip install torch==2.5.0 torchvision==0.20.0 -e ".[test]"
      - run: python -m pytest -n 2 --dist loadfile
      - run: bash .ci/slow

  integration:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install -e ".[test,integration]"
      - run: python -m pip install --no-deps albumentations==2.0.8 albucore==0.0.24
      - run: python -m pip install pydantic simsimd stringzilla
      - run: REQUIRE_INTEGRATION=1 bash .ci/slow -m slow

  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install -e ".[docs]" mypy ruff
      - run: mkdocs build
      - run: ruff check . && ruff format --check . && mypy && mypy --platform win32
