"""``task=rank``: a saved model searches a collection."""

from dataclasses import asdict

from torchtopics.errors import InputError
from torchtopics.experiment.config.settings import Settings, arguments
from torchtopics.experiment.config.stored_run import write_run
from torchtopics.experiment.jobs import parts
from torchtopics.experiment.jobs.transform import saved_model
from torchtopics.experiment.output.console import print_table
from torchtopics.experiment.output.folder import own_folder
from torchtopics.experiment.output.results import write_metrics
from torchtopics.io.collections import runs
from torchtopics.io.sheets import write_frame
from torchtopics.tasks.ranker.ranker import Ranker
from torchtopics.taxonomy.typical import excerpt, text_of

_EXCERPT, _PRINTED_EXCERPT, _PRINTED_HITS = 300, 85, 5


def rank(settings: Settings, overrides: list[str], device: str) -> dict[str, float]:
    model, options = saved_model(settings, device), arguments(settings.task)
    dataset = parts.build_dataset(settings, fixed=model.text_settings_)
    if not (queries := dataset.all_queries):
        raise InputError("task=rank needs dataset.queries=<a file of queries>.")
    corpus, depth, n_shown = (
        parts.with_embeddings(settings, dataset.corpus, model),
        options.pop("k"),
        options.pop("shown"),
    )
    hits = Ranker(model, corpus, **options).rank(queries, depth)
    places = {name: place for place, name in enumerate(corpus.ids)}
    run = {
        query: (own["id"].map(places).to_numpy(int), own["score"].to_numpy())
        for query, own in hits.groupby("query", sort=False)
    }
    shown = hits[hits["rank"] <= n_shown]
    texts = [excerpt(text_of(corpus, places[name]), _EXCERPT) for name in shown["id"]]
    shown = shown.assign(
        query_text=[excerpt(queries[query], _EXCERPT) for query in shown["query"]], text=texts
    )
    metrics: dict[str, float] = {
        "n_documents": len(corpus),
        "n_queries": len(queries),
        "n_unanswered": len(queries) - len(run),
    }
    with own_folder(settings, "rank") as folder:
        write_run(
            folder, {key: value for key, value in asdict(settings).items() if key != "model"}, overrides
        )
        runs.write_run(folder / "run.trec", run, corpus.ids)
        write_frame(folder / "ranking.csv", shown[["query", "query_text", "rank", "id", "score", "text"]])
        write_metrics(folder, metrics)
    if run:
        first = shown[shown["query"] == next(iter(run))].head(_PRINTED_HITS)
        rows = [
            [row.rank, row.id, f"{row.score:.2f}", excerpt(row.text, _PRINTED_EXCERPT)]
            for row in first.itertuples()
        ]
        print_table(f"The first query: {first['query_text'].iloc[0]}", ["rank", "id", "score", "text"], rows)
    print(f"\nThe results of {len(run):,} queries are in {folder / 'ranking.csv'} and {folder / 'run.trec'}")
    return metrics
