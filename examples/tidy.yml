# Fails once a week while the vault has findings. Copy it into the vault as .github/workflows/tidy.yml,
# or as .gitea/workflows/tidy.yml for Gitea and Forgejo, and fill in the two values under `env`.
name: tidy
on:
  schedule:
    - cron: "0 6 * * 1"
  workflow_dispatch:
permissions:
  contents: read
env:
  # Where you get gcontext, and the full id of a commit that you trust. A tag could be moved, and the
  # package called gcontext on PyPI is someone else's.
  SOURCE_URL: https://git.example.com/your-team/gcontext.git
  SOURCE_COMMIT: "0000000000000000000000000000000000000000"
jobs:
  tidy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # history says which of two rivals is the later
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install gcontext
        # -P keeps Python from importing anything out of the vault.
        run: python -P -m pip install "gcontext-vault @ git+$SOURCE_URL@$SOURCE_COMMIT"
      - name: Look for findings
        # The log quotes facts, from closed folders too: keep it as private as the repository.
        run: gcontext tidy --check --limit 50
