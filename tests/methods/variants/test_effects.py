import json
import random

import numpy as np
import pytest

import cismo
from cismo.engine.dna import reverse_complement
from cismo.methods.variants import placing
from tests.naive.variants import edited
from tests.support.data import dna, fasta
from tests.support.modules import LIBRARY, WORDS
from tests.support.paths import FIXTURES
from tests.support.variants import every_kind, frame

POSITIONAL = (
    FIXTURES / "model-3.json"
)  # ap1, mostly 25 to 75 bp after the start; fitted to 300 bp, 100 of them after it
AP1 = WORDS["ap1"]


def promoter(rng):
    return dna(rng, 20) + AP1 + dna(rng, 12) + WORDS["mef"] + dna(rng, 160) + AP1 + dna(rng, 82)


def predicted(texts, model, **options):
    scores = cismo.predict(texts, model, **options).scores.set_index("region")
    return scores["prediction" if "prediction" in scores else "score"]


@pytest.fixture(scope="module", params=["model-1", "model-2", "model-3", "values", "grown", "peaks"])
def model(request, tmp_path_factory):
    if request.param == "peaks":
        saved = json.loads(POSITIONAL.read_text())
        saved["groups"][0]["modules"][0]["placement"]["anchor"] = "summit"
        (path := tmp_path_factory.mktemp("model") / "model.json").write_text(json.dumps(saved))
        return path
    if request.param.startswith("model"):
        return FIXTURES / f"{request.param}.json"
    rng = random.Random(0)
    texts = {
        f"g{n}": dna(rng, 300) if n % 2 else promoter(rng) for n in range(1100 if request.param == "grown" else 400)
    }
    values = {name: 50 * (AP1 in text) + 20 * text.count("GATA") + rng.gauss(100, 5) for name, text in texts.items()}
    quick = {"restarts": 1, "folds": 0, "population": 40, "generations": 10}
    result = cismo.modules(texts, expression=values, library=LIBRARY, **quick)
    assert (result.saved.fitted is not None) == (request.param == "grown")
    return result


def test_an_effect_is_the_difference_between_two_predictions(model, monkeypatch):
    monkeypatch.setattr(placing, "AT_ONCE", 37)
    rng = random.Random(1)
    texts = {"one": promoter(rng), "other": reverse_complement(promoter(rng)), "short": AP1}
    positions = {
        "one": (1, 19, 22, 27, 33, 44, 150, 212, 216, 260, 295, 300),
        "other": (1, 85, 255, 275),
        "short": (1,),
    }
    alleles = [(name, *own) for name in texts for at in positions[name] for own in every_kind(rng, texts[name], at)]
    after = predicted({f"v{n}": edited(texts[name], *own) for n, (name, *own) in enumerate(alleles)}, model)
    found = cismo.variants(texts, frame(alleles), model=model).variants
    before = predicted(texts, model)[found.region].to_numpy()
    assert found.variant.tolist() == [f"v{n}" for n in range(len(alleles))]
    expected = after[found.variant].to_numpy() - before
    is_predicted = ~np.isnan(expected)  # a deletion may leave too few bases
    assert set(found.region[~is_predicted]) <= {"short"}
    assert found.effect[is_predicted].to_numpy() == pytest.approx(expected[is_predicted], rel=1e-6, abs=1e-12)
    assert found.ref_prediction.to_numpy() == pytest.approx(before, rel=1e-6)
    assert np.count_nonzero(found.effect) > 10


def test_the_start_of_a_gene_stays_at_its_base():
    text = promoter(random.Random(2))
    alleles = [("g", at, text[at - 1 : at + 9], text[at - 1]) for at in (100, 200, 270)]
    found = cismo.variants({"g": text}, frame(alleles), model=POSITIONAL, downstream=100).variants
    before = predicted({"g": text}, POSITIONAL, downstream=100)["g"]
    for effect, (_, *allele), downstream in zip(found.effect, alleles, (100, 91, 91), strict=True):
        after = predicted({"g": edited(text, *allele)}, POSITIONAL, downstream=downstream)["g"]
        assert effect == pytest.approx(after - before, rel=1e-6)
    assert found.distance.tolist() == pytest.approx([-100, 0, 70], abs=3)


def test_the_model_sees_no_more_of_a_repeat_than_predict_does():
    text = promoter(random.Random(3))
    texts, allele = {"g": text[:205] + text[205:225].lower() + text[225:]}, frame([("g", 213, "A", "C")])
    masked, unmasked = (cismo.variants(texts, allele, model=POSITIONAL, mask=mask) for mask in (None, "none"))
    assert masked.variants.effect[0] == 0 > unmasked.variants.effect[0]
    assert masked.variants.in_repeat[0] and len(masked.changes) == 1
    assert "hides 1, which --mask none" in masked.verdict and "mask" not in unmasked.verdict


def test_a_gene_on_the_minus_strand_gets_the_effects_of_its_promoter(write, tmp_path):
    rng = random.Random(4)
    text = promoter(rng)
    chromosome = dna(rng, 500) + reverse_complement(text) + dna(rng, 50)
    places = {"genome": write("g.fa", fasta({"chr1": chromosome})), "upstream": 200, "downstream": 100}
    store = cismo.build(tmp_path / "s", annotation=write("g.bed", "chr1\t300\t600\tgene\t0\t-\n"), **places)
    alleles = [("1", *own) for at in (583, 586, 650, 775) for own in every_kind(rng, chromosome, at)]
    found = cismo.variants(store, frame(alleles), model=POSITIONAL).variants
    for effect, (_, position, ref, alt) in zip(found.effect, alleles, strict=True):
        after = reverse_complement(edited(chromosome, position, ref, alt)[500:-50])
        downstream = 100 + (len(alt) - len(ref)) * (position < 600)
        scores = [predicted({"g": own}, POSITIONAL, downstream=n)["g"] for own, n in ((after, downstream), (text, 100))]
        assert effect == pytest.approx(scores[0] - scores[1], rel=1e-6)


def test_on_a_genome_the_model_reads_the_bases_around_the_variant(write):
    rng = random.Random(5)
    chromosome = dna(rng, 60_000) + AP1 + dna(rng, 60_000)
    alleles = [("chr1", at, chromosome[at - 1], "ACGT".replace(chromosome[at - 1], "")[0]) for at in (60_003, 5)]
    found = cismo.variants(write("g.fa", fasta({"chr1": chromosome})), frame(alleles), model=POSITIONAL).variants
    windows = {"ref": chromosome[59_852:60_152], "alt": edited(chromosome, *alleles[0][1:])[59_852:60_152]}
    scores = predicted(windows, POSITIONAL, downstream=100)
    assert found.effect[0] == pytest.approx(scores["alt"] - scores["ref"], rel=1e-6) and found.effect[0] < 0
    assert found.region.tolist() == ["chr1", "chr1"]


def test_a_site_counts_by_the_conservation_of_its_place(write, tmp_path):
    rng = random.Random(6)
    text = dna(rng, 40) + AP1 + dna(rng, 40)
    others = {"kept": text, "gone": text[:30] + dna(rng, 30) + text[60:]}
    maf = "".join(f"a\ns {name} 0 88 + 88 {text}\ns mm 0 88 + 88 {row}\n\n" for name, row in others.items())
    store = cismo.build(tmp_path / "s", maf=write("a.maf", f"##maf version=1\n{maf}"))
    model = json.loads(POSITIONAL.read_text()) | {"species": ["mm"], "mean_conservation": 0.5}
    model = write("model.json", json.dumps(model))
    found = cismo.variants(store, frame([(name, 43, "A", "C") for name in others]), model=model)
    assert found.variants.ref_prediction.tolist() == pytest.approx(predicted(store, model)[list(others)].tolist())
    assert found.variants.effect[0] < found.variants.effect[1] < 0
    matches = sum(map(str.__eq__, AP1, others["gone"][40:]))
    assert found.changes.conservation.tolist() == pytest.approx([1, matches / 8], abs=0.01)


def test_deleting_a_whole_region_leaves_nothing_to_bind():
    found = cismo.variants({"g": AP1}, frame([("g", 1, AP1, "-")]), model=POSITIONAL)
    assert found.variants.effect[0] < 0 and found.changes.change.tolist() == ["lost"]
