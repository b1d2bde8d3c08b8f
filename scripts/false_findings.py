"""How often each command reports a finding in DNA that shares no regulator.

python scripts/false_findings.py DATA [--sets 100] [--commands find,motifs,enrich,modules,spacing] [KIND...]

A KIND may be a pattern, such as '*-gc-*'.
"""

import argparse
import logging
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from Bio import SeqIO
from scipy.stats import zscore
from xopen import xopen

import cismo

logging.disable(logging.WARNING)
GENOME = "yeast/sacCer3.fa.gz"
YEAST, HUMAN = "yeast/upstream800_noorf.fa.gz", "human/core250.fa.gz"
TANDEM = re.compile(r"(.)\1{14,}|(..)\2{7,}|(...)\3{5,}")
N_SEEDS = 2  # taken in turn; sets of one size and seed share their null sets
SHORT_SEARCH = {"restarts": 1, "population": 60, "generations": 30}


@cache
def records_with_case(path):
    with xopen(path) as file:
        return {record.id: str(record.seq) for record in SeqIO.parse(file, "fasta")}


@cache
def records(path):
    return {name: text.upper() for name, text in records_with_case(path).items()}


def random_intervals(data, rng):
    """50 to 1,000 intervals of 200 bp."""
    genome = records(data / GENOME)
    sizes = np.array(list(map(len, genome.values())))
    count = round(np.exp(rng.uniform(np.log(50), np.log(1000))))
    chromosomes = rng.choice(list(genome), count, p=sizes / sizes.sum()).tolist()
    return [(name, start := int(rng.integers(len(genome[name]) - 200)), start + 200) for name in chromosomes]


def as_fasta(folder, texts):
    path = folder / "set.fa"
    path.write_text("".join(f">s{number}\n{text}\n" for number, text in enumerate(texts)))
    return path


def intervals_alone(data, rng, folder):
    genome = records(data / GENOME)
    return {"input": as_fasta(folder, (genome[name][start:end] for name, start, end in random_intervals(data, rng)))}


def intervals_in_store(data, rng, folder):
    (folder / "set.bed").write_text("".join("{}\t{}\t{}\n".format(*row) for row in random_intervals(data, rng)))
    return {"input": cismo.build(folder / "s", genome=data / GENOME, regions=folder / "set.bed", threads=1)}


def intervals_against_genome(data, rng, folder):
    """The intervals mark no repeats, and the genome does."""
    return intervals_alone(data, rng, folder) | {"control": data / GENOME}


def promoters_alone(file, length, data, rng, folder):
    """4 to 40 promoters, or their last `length` bases."""
    texts = [text[-length:] for text in records(data / file).values() if len(text) >= 50]
    return {"input": as_fasta(folder, (texts[k] for k in rng.choice(len(texts), rng.integers(4, 41), replace=False)))}


def genes_of(file, data, rng, folder):
    return {"input": data / file, "genes": rng.choice(list(records(data / file)), 60, replace=False).tolist()}


def windows_of(file, spared, data, rng, folder):
    """1,000 to 20,000 windows, outside each sequence's last `spared` bases. Half of the sets keep any lower case."""
    count, length = round(np.exp(rng.uniform(np.log(1000), np.log(20_000)))), int(rng.choice([100, 300, 600]))
    texts = (records, records_with_case)[rng.integers(2)](data / file).values()
    windows = [text[at : at + length] for text in texts for at in range(0, len(text) - spared - length + 1, length)]
    return {"input": as_fasta(folder, (windows[k] for k in rng.permutation(len(windows))[:count]))}


def by_sequence(measure):
    measure = cache(measure)
    return lambda texts, rng: np.array(list(map(measure, texts)))


def along_chromosomes(texts, rng):
    """Domains of 10 neighbouring genes, as from changes in copy number. The yeast file is in the genome's order."""
    return rng.normal(size=len(texts) // 10 + 1).repeat(10)[: len(texts)]


TRAITS = {
    "length": by_sequence(len),
    "gc": by_sequence(lambda text: sum(map(text.count, "GCgc")) / len(text)),
    "repeats": by_sequence(lambda text: sum(map(text.count, "acgt")) / len(text)),
    "tandems": by_sequence(lambda text: sum(len(run[0]) for run in TANDEM.finditer(text))),
    "place": along_chromosomes,
}


@cache
def tiles_of_genome(data):
    """Windows of 500 bp, with their repeats in lower case, as a store in memory and as texts."""
    chromosomes = records_with_case(data / GENOME).values()
    texts = [text[start : start + 500] for text in chromosomes for start in range(0, len(text) - 500, 2000)]
    named = {f"t{number}": text for number, text in enumerate(texts)}
    return cismo.load(named), named


def following(file, trait, form, size, data, rng, folder):
    """Values that are a trait plus as much noise: a `ranking` of so many genes, or the highest as a `set`."""
    input, texts = tiles_of_genome(data) if file == GENOME else (data / file, records_with_case(data / file))
    names = np.array(list(texts))
    values = zscore(TRAITS[trait](texts.values(), rng)) + rng.normal(size=len(names))
    if form == "set":
        return {"input": input, "genes": names[np.argsort(-values)[:size]].tolist()}
    first = int(rng.integers(2)) * (len(names) - size)  # few different tables, so that they share null sets
    ranked = slice(first, first + size)
    return {"input": input, "expression": dict(zip(names[ranked], values[ranked], strict=True))}


FOLLOWED = [("yeast", GENOME if trait == "repeats" else YEAST, trait) for trait in TRAITS] + [("human", HUMAN, "gc")]
SIZES = [("set", 40), ("set", 1000), ("ranking", 400), ("ranking", 5000)]
KINDS = {
    "yeast-intervals": intervals_alone,
    "yeast-intervals-store": intervals_in_store,
    "yeast-intervals-genome": intervals_against_genome,
    "yeast-promoters": partial(promoters_alone, YEAST, 800),
    "human-core": partial(promoters_alone, HUMAN, 250),
    "human-1000": partial(promoters_alone, "human/upstream5000.fa.gz", 1000),
    "human-5000": partial(promoters_alone, "human/upstream5000.fa.gz", 5000),
    "yeast-windows": partial(windows_of, GENOME, 0),
    "human-windows": partial(windows_of, "human/upstream5000.fa.gz", 1400),
    "yeast-genes": partial(genes_of, YEAST),
    "human-genes": partial(genes_of, HUMAN),
    "yeast-own-motifs": partial(genes_of, YEAST),  # `enrich` and `modules` get the motifs of these very genes
} | {
    f"{organism}-{trait}-{form}-{size}": partial(following, file, trait, form, size)
    for organism, file, trait in FOLLOWED
    for form, size in SIZES
}


def is_positive(data, kind, command, number):
    rng = np.random.default_rng([number, *kind.encode()])
    with tempfile.TemporaryDirectory() as folder:
        given = KINDS[kind](data, rng, Path(folder)) | {"seed": number % N_SEEDS, "threads": 1, "device": "cpu"}
        library = "jaspar:fungi" if kind.startswith("yeast") else "jaspar:vertebrates"
        if kind.endswith("own-motifs") and command not in ("find", "motifs"):
            library = cismo.motifs(**given, library=library)
        if command == "modules":
            given |= SHORT_SEARCH
        if command == "spacing":
            del given["seed"]
        return getattr(cismo, command)(**given, library=library).is_significant


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--sets", type=int, default=100)
    parser.add_argument("--commands", default="find,motifs,enrich,modules,spacing")
    parser.add_argument("--processes", type=int)
    given = parser.parse_intermixed_args()
    with ProcessPoolExecutor(given.processes, get_context("spawn")) as pool:
        for command in given.commands.split(","):
            for kind in (kind for kind in KINDS if any(fnmatch(kind, wanted) for wanted in given.kinds or ["*"])):
                if (command == "spacing") != kind.endswith("-windows"):  # it has no control, and needs large sets
                    continue
                positive = sum(pool.map(partial(is_positive, given.data, kind, command), range(given.sets)))
                print(f"{command}, {kind}: {positive} of {given.sets} positive", flush=True)


if __name__ == "__main__":
    main()
