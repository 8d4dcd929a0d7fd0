# Copy to .github/workflows/tlafuzz.yml in a repository that has a config and a corpus/.
# Set the repository variable TLAFUZZ_WHEEL to the address of a wheel of tlafuzz, with #sha256=… at its end, and let
# Actions create pull requests.
name: tlafuzz

on:
  pull_request:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  WHEEL: ${{ vars.TLAFUZZ_WHEEL }}
  CONFIG: model/tlafuzz.toml
  # Add the variables that the config reads, such as ANN_TOKEN: ${{ secrets.ANN_TOKEN }}

jobs:
  replay:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "tlafuzz @ $WHEEL"
      # Build or start your service here. Set the percentage to what the corpus reaches today.
      - run: tlafuzz replay -c "$CONFIG" corpus --junit replay.xml --min-endpoints 100
      - run: tlafuzz explore --time 1m --seed 1
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: replay
          path: replay.xml

  compare:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          path: new
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: old
      - run: pipx install "tlafuzz @ $WHEEL"
      # Build your service in old/ and in new/ here. The config in each starts its own.
      - run: tlafuzz compare --old old/tlafuzz.toml --new new/tlafuzz.toml --time 3m --seed 1 --out changes
      - if: ${{ !cancelled() && hashFiles('changes/summary.json') != '' }}
        run: tlafuzz report changes --markdown >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: changes
          path: changes

  fuzz:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "tlafuzz @ $WHEEL"
      # Build or start your service here.
      - name: Fuzz, and leave findings for the merge to report
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          tlafuzz fuzz -c "$CONFIG" --time 5h --seed "$GITHUB_RUN_NUMBER" --shard "$SHARD" --corpus corpus --out out ||
            [ $? = 1 ]
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: out

  merge:
    if: ${{ !cancelled() && needs.fuzz.result != 'skipped' }}
    needs: fuzz
    runs-on: ubuntu-24.04
    permissions:
      actions: read
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "tlafuzz @ $WHEEL"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - run: tlafuzz merge shards/* --out night
      - if: ${{ !cancelled() && hashFiles('night/summary.json') != '' }}
        run: tlafuzz report night --markdown >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: night
          path: night
      # Code scanning closes the alerts that an upload lacks, so a night that tested too little uploads nothing.
      - if: ${{ !cancelled() }}
        id: night
        run: echo "is_whole=$(jq '.untested == null' night/summary.json)" >>"$GITHUB_OUTPUT"
      - if: ${{ !cancelled() && steps.night.outputs.is_whole == 'true' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: night/findings.sarif
          category: tlafuzz

  corpus:
    if: ${{ !cancelled() && needs.merge.result != 'skipped' }}
    needs: merge
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "tlafuzz @ $WHEEL"
      - uses: actions/download-artifact@v4
        with:
          name: night
          path: night
      # Build or start your service here.
      - name: Bring the night's traces back as a pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: tlafuzz-corpus
        run: |
          cp -r night/corpus/. corpus
          tlafuzz corpus minimize -c "$CONFIG" corpus
          git add --all corpus
          if git diff --cached --quiet; then exit 0; fi
          git -c user.name=github-actions -c user.email=github-actions@github.com commit -m "Update the tlafuzz corpus"
          git push --force origin "HEAD:refs/heads/$BRANCH"
          if [ -z "$(gh pr list --head "$BRANCH")" ]; then
            gh pr create --head "$BRANCH" --title "Update the tlafuzz corpus" --body "The last night's traces, minimized."
          fi
