import numpy as np

import cismo
from tests.naive.oligomers import reverse_complement
from tests.support.data import read_fasta, read_tsv


def test_the_simulation_holds_its_truth_and_looks_real(simulated, tmp_path):
    store = cismo.load(simulated / "store.zarr")
    regions = read_fasta(cismo.export(store, tmp_path / "a.fa", mask="repeats"))
    truth = read_tsv(simulated / "truth.tsv")
    assert len({site["motif"] for site in truth}) == 3
    for site in truth:
        letters = regions[site["region"]][int(site["start"]) : int(site["end"])]
        assert site["sequence"] == (letters if site["strand"] == "+" else reverse_complement(letters))
    share = {entry["name"]: entry["identical"] / 96_000 for entry in store.manifest["species"]}
    assert share["chimp"] > 0.9 > share["dog"] > share["mouse"] > share["chicken"] > share["fugu"] > 0
    assert 0.1 < np.mean([text.count("N") / 800 for text in regions.values()]) < 0.6


def test_the_seed_decides_the_simulation(tmp_path):
    files = [cismo.simulate(tmp_path / str(n), regions=3, length=200, seed=seed) for n, seed in enumerate([1, 1, 2])]
    first, again, other = ((folder / "upstream.maf.gz").read_bytes() for folder in files)
    assert first == again != other
