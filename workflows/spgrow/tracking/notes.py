"""What a summary says in words: where its winners and its search are, and how to load its model."""

from collections.abc import Mapping
from math import inf

from spgrow.results.reader import StoredWinner
from spgrow.tracking import markdown
from spgrow.tracking.backend import MODEL_NAME
from spgrow.tracking.pages import SEARCH_TABLE, Pages
from spgrow.tracking.runs import LONGEST_TAG
from spgrow.tracking.summary import Summary
from spgrow.trial.records import SearchKey

_TRIALS_LISTED = 200
_GAP = "&emsp;"  # a description's table has none between its cells


def while_running(pages: Pages, dataset: str, model: str) -> str:
    search = markdown.link("Search", pages.search(dataset, model))
    return f"{search}\n\nIt has no score until its last split ends."


def description(
    summary: Summary, pages: Pages, run_id: str, winners: Mapping[SearchKey, str], uri: str
) -> str:
    """`winners` has the run of each winning trial, if trials are logged."""
    outline, dataset, model = summary.outline, summary.dataset, summary.model
    # Only a description's first two lines can be clicked until it is expanded.
    links = [markdown.link("Best trials", pages.artifact(run_id, SEARCH_TABLE))]
    if outline.logs_trials:
        links.insert(0, markdown.link("Search", pages.search(dataset, model)))
    for key, _ in summary.winning_trials[-1:] if outline.logs_trials else ():
        links.insert(0, markdown.link(f"Winner of split {key.split}", pages.run(winners[key])))
    links.append(markdown.link("Every model's curves", pages.curves(dataset)))

    if summary.reason:
        opening = f"**It has no score:** {markdown.text(summary.reason)}."
    else:
        last = summary.winning_trials[-1][0].split
        opening = (
            f"**Its score is {markdown.number(summary.scores.get(outline.score))}:**"
            f" `{outline.score}`, the mean over splits and seeds."
            f" The parameters below are the settings that won split {last}."
        )
    opening = f"{' | '.join(links)}\n\n{opening}\n\n"

    score = outline.task.column(outline.parts[0])
    head = markdown.table_head(["split", "winner", score, *outline.shown_settings[model]], _GAP)
    snippet = _snippet(run_id, uri) if summary.saved_model else ""
    room = LONGEST_TAG - len(opening + head + snippet) - 100
    rows = markdown.within(room, (_winner(summary, pages, s, winners) for s in summary.splits))
    more = len(summary.splits) - len(rows)
    rest = f"\nAnd {more:,} more splits.\n" if more else ""
    return (opening + head + "".join(rows) + rest + snippet)[:LONGEST_TAG]


def search_table(summary: Summary) -> bytes:
    """A page of the search's trials, which needs neither their runs nor a saved view."""
    outline, model = summary.outline, summary.model
    won = {(key.split, trial.number) for key, trial in summary.winning_trials}
    ranked = sorted(summary.trials.items(), key=lambda t: inf if t[1].value is None else t[1].value)
    title = f"{model} on {summary.dataset}"
    page = (
        f"### {markdown.text(title)}\n\n"
        f"The best {min(len(ranked), _TRIALS_LISTED):,} of {len(ranked):,} trials.\n\n"
    )
    columns = ["split", "trial", outline.best, *outline.shown_settings[model], "state"]
    page += markdown.table_head(columns)
    for (split, number), trial in ranked[:_TRIALS_LISTED]:
        state = "winner" if (split, number) in won else trial.reason or trial.state
        cells = split, number, trial.value, *outline.shown(model, trial.proposal), state
        page += markdown.table_row(map(markdown.number, cells))
    return page.encode()


def _winner(
    summary: Summary, pages: Pages, split: StoredWinner, runs: Mapping[SearchKey, str]
) -> str:
    winner, outline = split.winner, summary.outline
    if winner.trial is None or not len(winner.curves):
        return markdown.table_row(
            [str(split.key.split), markdown.text(winner.reason or "none")], _GAP
        )
    name = f"trial {winner.trial}"
    if run_id := runs.get(split.key):
        name = markdown.link(name, pages.run(run_id))
    score = float(winner.scores[f"{outline.parts[0]}_loss"].mean())
    settings = outline.shown(summary.model, summary.trials[split.key.split, winner.trial].proposal)
    return markdown.table_row(
        [str(split.key.split), name, *map(markdown.number, [score, *settings])], _GAP
    )


def _snippet(run_id: str, uri: str) -> str:
    return (
        "\nTo load its model:\n\n```python\nimport mlflow\n\n"
        f"mlflow.set_tracking_uri({uri!r})\n"
        f'model = mlflow.pyfunc.load_model("runs:/{run_id}/{MODEL_NAME}")\n'
        "print(model.predict(model.input_example))\n```\n"
    )
