"""How often `enrich` or `find` finds something in random sets and shuffled rankings.

python scripts/validate_enrich.py STORE LIBRARY [--sets 2000] [--rankings 500] [--command find]
"""

import argparse
import logging

import numpy as np
import pandas as pd

import cismo

logging.disable(logging.WARNING)


def report(label, batch):
    summary = batch.summary
    is_positive = (summary.significant if "significant" in summary else summary.enriched + summary.depleted) > 0
    print(f"{label}: any q <= 0.05 in {is_positive.mean():.1%} of {len(summary):,}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("library")
    parser.add_argument("--sets", type=int, default=2000)
    parser.add_argument("--rankings", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--command", choices=["enrich", "find"], default="enrich")
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    store, rng = cismo.load(given.store), np.random.default_rng(given.seed)
    regions, options = store.regions, {"library": given.library, "summary_only": True, "threads": given.threads}
    command = getattr(cismo, given.command)
    traits = {
        "all genes": np.zeros(len(store)),
        "the most GC-rich fifth": regions.n_gc / np.maximum(regions.n_acgt, 1),
        "the longest fifth": regions.length,
    }
    for label, trait in traits.items():
        eligible = np.array(regions.name[trait >= np.quantile(trait, 0.8)].tolist())
        sizes = np.geomspace(10, 500, given.sets).astype(int)
        sets = {f"set{number}": rng.choice(eligible, size, replace=False).tolist() for number, size in enumerate(sizes)}
        report(f"10 to 500 of {label}", command(store, sets, **options))
    for n_genes in (100, min(len(store), 5000)):
        genes = rng.choice(regions.name.tolist(), n_genes, replace=False)
        values = pd.DataFrame(rng.normal(size=(n_genes, given.rankings)).round(4), pd.Index(genes, name="gene"))
        report(
            f"shuffled rankings of {n_genes:,}",
            command(store, expression=values.add_prefix("c"), each_column=True, **options),
        )


if __name__ == "__main__":
    main()
