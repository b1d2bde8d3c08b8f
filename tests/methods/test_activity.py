import errno
import gzip
import random
from pathlib import Path
from types import SimpleNamespace

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import cismo
from cismo.io import counts as counts_module
from cismo.io.motifs import WRITERS
from tests.support.data import dna, fasta, matrix_for

WORDS = {"GATA": "AGATAAGA", "ETS": "AGAGGAAGTG", "EBOX": "GTCACGTGAC"}
N_PEAKS, N_CELLS = 150, 40


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Red cells open the peaks with GATA's sites, and white cells those with ETS's."""
    folder, rng, draw = tmp_path_factory.mktemp("cells"), random.Random(0), np.random.default_rng(0)
    kinds = np.arange(N_PEAKS) % 5
    peaks = [dna(rng, 40) + [*WORDS.values(), "", ""][kind].ljust(10, "A") + dna(rng, 50) for kind in kinds]
    names = [f"chr1:{200 * number}-{200 * number + 100}" for number in range(N_PEAKS)]
    (folder / "peaks.fa").write_text(fasta(dict(zip(names, peaks, strict=True))))
    (folder / "genes.fa").write_text(fasta({f"GENE{number}": text for number, text in enumerate(peaks)}))
    (folder / "genome.fa").write_text(fasta({"chr1": "".join(text + dna(rng, 100) for text in peaks)}))
    (folder / "library.jaspar").write_text(WRITERS["jaspar"]([matrix_for(*pair) for pair in WORDS.items()]))
    types = np.arange(N_CELLS) % 2
    counts = draw.poisson(1 + 2 * (kinds == types[:, None]))
    cells = pd.DataFrame({"type": np.array(["red", "white"])[types]}, [f"cell{own}" for own in range(N_CELLS)])
    data = anndata.AnnData(sparse.csr_matrix(counts.astype(np.float32)), cells, pd.DataFrame(index=names))
    data.obsm["X_umap"] = draw.normal(size=(N_CELLS, 2))

    def run(counts, input="peaks.fa", **options):
        return cismo.activity(input and folder / input, counts=counts, library=folder / "library.jaspar", **options)

    return SimpleNamespace(folder=folder, data=data, run=run, z=run(data, device="cpu").to_anndata().X)


def test_the_command_finds_the_marks_and_its_result_loads(cli, made):
    made.data.copy().write_h5ad("cells.h5ad")
    before, library = Path("cells.h5ad").read_bytes(), made.folder / "library.jaspar"
    arguments = "--counts", "cells.h5ad", "--library", library, "--group-by", "type", "-o", "out"
    assert "GATA in red, ETS in white" in cli("activity", made.folder / "peaks.fa", *arguments).stdout
    assert Path("cells.h5ad").read_bytes() == before
    saved, groups = anndata.read_h5ad("out/activity.h5ad"), pd.read_table("out/groups.tsv")
    assert list(saved.var_names) == list(WORDS) and saved.obs["type"].tolist() == made.data.obs["type"].tolist()
    np.testing.assert_array_equal(saved.X, made.z)
    assert list(groups)[:7] == ["group", "motif", "name", "family", "mean_z", "auc", "q_value"]
    assert groups.query("q_value < 0.05 and auc > 0.99")[["group", "motif"]].to_numpy().tolist() == [
        ["red", "GATA"],
        ["white", "ETS"],
    ]
    assert Path("out/figures/umap.svg").exists()
    loaded = cismo.load_result("out")
    assert "GATA in red" in loaded.verdict and loaded.plot() and "<" in loaded._repr_html_()
    np.testing.assert_array_equal(anndata.read_h5ad(loaded.save("again") / "activity.h5ad").X, made.z)


def test_the_users_object_stays_as_it_was(made):
    data = made.data.copy()
    data.obs["type"] = data.obs["type"].astype(object)
    made.run(data, group_by="type")
    assert data.obs["type"].dtype == object and (data.X != made.data.X).nnz == 0 and not data.uns


def test_devices_chunks_and_workers_agree(made, device, monkeypatch):
    monkeypatch.setattr(counts_module, "ENTRIES_AT_ONCE", 2000)
    np.testing.assert_array_equal(made.run(made.data, device=device.name, threads=2).to_anndata().X, made.z)


def test_on_a_cluster(made, tmp_path, monkeypatch):
    monkeypatch.setattr(counts_module, "ENTRIES_AT_ONCE", 2000)
    made.data.copy().write_h5ad(tmp_path / "cells.h5ad")
    found = made.run(tmp_path / "cells.h5ad", cluster="local:1", device="cpu")
    np.testing.assert_array_equal(found.to_anndata().X, made.z)


def cell_ranger(path, counts, names, types):
    by_cell = sparse.csr_matrix(counts)
    with h5py.File(path, "w") as file:
        arrays = {"data": by_cell.data.astype(np.int32), "indices": by_cell.indices.astype(np.int64)}
        arrays |= {"indptr": by_cell.indptr, "shape": counts.shape[::-1]}
        texts = {"barcodes": [f"cell{own}" for own in range(len(counts))], "features/feature_type": types}
        texts |= {"features/name": names, "features/id": names}
        for key, value in (arrays | {key: np.array(own, "S") for key, own in texts.items()}).items():
            file[f"matrix/{key}"] = value
    return path


def market(folder, data, prefix=""):
    with gzip.open(folder / f"{prefix}matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, data.X.T.astype(int))
    (folder / f"{prefix}barcodes.tsv").write_text("\n".join(data.obs_names))
    (folder / f"{prefix}peaks.bed").write_text("\n".join(data.var_names).replace(":", "\t").replace("-", "\t"))
    return folder / f"{prefix}matrix.mtx.gz" if prefix else folder


def places(data):
    return data.var_names.str.extract(r"(?P<seqnames>.+):(?P<start>\d+)-(?P<end>\d+)")


def by_feature(data):
    return data.to_df().T.reset_index(drop=True)


def changed(data, **changes):
    data = data.copy()
    for name, value in changes.items():
        setattr(data, name, value)
    return data


def written(data, path):
    (data.write_zarr if path.suffix == ".zarr" else data.write_h5ad)(path)
    return path


def table(frame, path, **style):
    frame.astype(int, errors="ignore").to_csv(path, **style)
    return path


FORMS = {
    "zarr": lambda data, folder: written(data, folder / "c.zarr"),
    "dense": lambda data, folder: written(changed(data, X=data.X.toarray()), folder / "c.h5ad"),
    "by column": lambda data, folder: written(changed(data, X=data.X.tocsc()), folder / "c.h5ad"),
    "backed": lambda data, folder: anndata.read_h5ad(written(data, folder / "c.h5ad"), backed="r"),
    "layer": lambda data, folder: written(changed(data, layers={"umi": data.X}, X=data.X.log1p()), folder / "c.h5ad"),
    "raw": lambda data, folder: written(changed(data, raw=data, X=data.X.log1p())[:, :9].copy(), folder / "c.zarr"),
    "Signac": lambda data, folder: changed(data, var_names=data.var_names.str.replace(":", "-")),
    "ArchR": lambda data, folder: changed(data, var=places(data).set_axis([f"f{own}" for own in range(N_PEAKS)])),
    "Cell Ranger": lambda data, folder: cell_ranger(
        folder / "c.h5", data.X.toarray(), [*data.var_names], ["Peaks"] * 150
    ),
    "folder": lambda data, folder: market(folder, data),
    "GEO": lambda data, folder: market(folder, data, "GSM1_"),
    "GRanges": lambda data, folder: table(
        places(data).assign(width=100, strand="*", score=7).join(by_feature(data)), folder / "c.tsv", sep="\t"
    ),
    "deepTools": lambda data, folder: table(
        places(data).set_axis(["#'chr'", "'start'", "'end'"], axis=1).join(by_feature(data)), folder / "c", index=False
    ),
    "DataFrame": lambda data, folder: data.to_df(),
    "R": lambda data, folder: table(data.to_df().T, folder / "c.txt", sep=" ", index_label=False),
    "BED": lambda data, folder: table(places(data).join(by_feature(data)), folder / "c.csv", index=False),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same(made, tmp_path, form):
    found = made.run(FORMS[form](made.data.copy(), tmp_path), device="cpu").to_anndata()
    np.testing.assert_array_equal(found.X, made.z)
    assert list(found.obs_names) == list(made.data.obs_names)


def test_peak_names_and_a_genome_are_enough(made):
    found = made.run(made.data, None, genome=made.folder / "genome.fa", device="cpu")
    np.testing.assert_array_equal(found.to_anndata().X, made.z)


def test_a_multiome_uses_the_features_of_the_input(made, tmp_path, caplog):
    counts, genes = made.data.X.toarray(), [f"GENE{number}" for number in range(N_PEAKS)]
    types = ["Gene Expression"] * N_PEAKS + ["Peaks"] * N_PEAKS + ["Antibody Capture"]
    both = np.hstack([counts[::-1], counts, np.arange(N_CELLS)[:, None] ** 2])
    path = cell_ranger(tmp_path / "c.h5", both, [*genes, *made.data.var_names, "GENE0"], types)
    caplog.set_level("INFO", "cismo")
    np.testing.assert_array_equal(made.run(path, device="cpu").to_anndata().X, made.z)
    of_genes = made.run(path, "genes.fa")
    assert (of_genes.run["kind"], of_genes.run["features_used"]) == ("genes", N_PEAKS)
    assert np.corrcoef(of_genes.to_anndata().X[::-1, 0], made.z[:, 0])[0, 1] > 0.95
    assert "its 150 peaks, and not its 151" in caplog.text and "its 150 genes" in caplog.text


def test_a_table_describes_the_cells_and_empty_cells_are_in_no_group(made):
    frame = made.data.to_df()
    frame.iloc[0] = 0
    cells = made.data.obs.iloc[::-1].replace({"red": "=1+1"})
    cells.loc["cell1", "type"] = None
    found = made.run(frame, cells=cells, group_by="type")
    assert dict(zip(found.groups["group"], found.groups["n_cells"], strict=True)) == {"=1+1": 19, "white": 19}
    assert not found.to_anndata().X[0].any()


def test_a_sheet_of_samples_names_the_columns_to_use(made):
    frame = made.data.to_df().T.add_prefix("bam/").add_suffix(".sorted.bam").assign(tss=5000)
    found = made.run(frame, cells=made.data.obs, group_by="type", device="cpu")
    np.testing.assert_array_equal(found.to_anndata().X, made.z)


def test_in_a_config(cli, made):
    made.data.copy().write_zarr("cells.zarr")
    Path("c.toml").write_text(
        f'input = "{made.folder}/peaks.fa"\nlibrary = "{made.folder}/library.jaspar"\noutput = "out"\n'
        '[activity]\ncounts = "cells.zarr"\ngroup_by = "type"'
    )
    cli("run", "c.toml")
    np.testing.assert_array_equal(anndata.read_h5ad("out/activity.h5ad").X, made.z)
    assert "is kept" in cli("run", "c.toml").stderr


def late_fraction(data):
    data.X = sparse.csr_matrix(data.X.toarray())
    data = anndata.concat([data] * 20, index_unique="-")
    data.X.data[-1] = 0.5
    return data


@pytest.mark.parametrize(
    ("cause", "change", "options"),
    [
        ("scaled or logged; give the raw counts", lambda data: changed(data, X=data.X.log1p()), {}),
        (
            "--layer among those with counts: a, b",
            lambda data: changed(data, layers={"a": data.X, "b": data.X}, X=-data.X),
            {},
        ),
        ("holds 0.5, which is no count", late_fraction, {}),
        ("no layer 'umi'; it has X", lambda data: data, {"layer": "umi"}),
        ("no column 'leiden'; they have type", lambda data: data, {"group_by": "leiden"}),
        ("has 1 different values", lambda data: data[::2], {"group_by": "type"}),
        (
            "Only 0 of the 150 features",
            lambda data: changed(data, var_names=data.var_names.str.replace("chr1", "chr2")),
            {},
        ),
        ("fewer than two cells", lambda data: data[:1], {}),
    ],
)
def test_mistakes(made, cause, change, options):
    with pytest.raises(cismo.CismoError) as caught:
        made.run(change(made.data.copy()), **options)
    assert cause in caught.value.with_flags


def test_a_cut_file(cli, made):
    made.data.copy().write_h5ad("cells.h5ad")
    Path("cells.h5ad").write_bytes(Path("cells.h5ad").read_bytes()[:9000])
    cli.refuses("cut short", "activity", made.folder / "peaks.fa", "--counts", "cells.h5ad", "-o", "out")


def test_features_may_be_named_in_any_column(made):
    frame = by_feature(made.data).assign(peak=made.data.var_names).reset_index(drop=True)
    np.testing.assert_array_equal(made.run(frame, device="cpu").to_anndata().X, made.z)


def test_a_full_temporary_folder_is_named(made, monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(anndata.AnnData, "write_h5ad", write)
    with pytest.raises(cismo.CismoError, match="set TMPDIR"):
        made.run(made.data)
