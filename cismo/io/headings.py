"""What a column's heading says that it holds, as the usual tools spell it.

A heading is read as words in lower case: `avg_log2FC` is "avg log2 fc", and `Pr(>F)` is "pr f".
"""

import re
from collections.abc import Sequence
from functools import lru_cache

_P = (
    r"((adj(usted)? )?q|(adj(usted)? |.*\b)?p|p (raw|nom(inal)?|corr(ected)?|holm|bonf|perm|emp(irical)?)|pep|"
    r"pr(ob)? ([ftz]|chi.*)|(.*\b)?(adj(usted)?|raw|nom|corrected)? "
    r"([pqse] (val(ue)?s?|adj(ust(ed)?)?)|[lp]?fdr|lfsr|fwer|bh|bonferroni|benjamini|holm)(\b.*|\d.*)?)"
)
_LOG = r"((neg|minus|n|m)? (log (10|2)?|ln))"
_FOLD = r"(log 2? (fc|fold changes?|ratio)|l2?fc)"
_LOG_OF_QUOTIENT = re.compile(r"(log_?2?) ?(?=\([^()]+/)", re.IGNORECASE)  # log2(KO/WT)
_STATISTIC = re.compile(
    r"\b((neg ?|minus ?)?log(10|2)?|l2?fc|fc|fold|changes?|ratio|avg|[pq]|val(ue)?s?|adj(ust(ed)?)?|fdr|bh)+\b"
)
# For each meaning its spellings, the surest first. A space in them may be left out.
_SPELLINGS = {
    "chromosome": ["seq names?", "chr|chrom|chromosome", "chromosome (scaffold)? name", "seq id|contig|scaffold"],
    "start": ["(chrom|chr|peak)? start (pos|bp)?", "transcript start (bp)?", "start position|gene start bp"],
    "end": ["(chrom|chr|peak)? (end|stop) (pos|bp)?", "transcript end (bp)?", "(end|stop) position|gene end bp"],
    "strand": ["strand"],
    "width": ["width|length"],
    "content": ["gc (content)?|seq(uence)?"],
    "summit": ["abs summit", "summit|peak", "(peak|relative)? summit (offset|pos(ition)?)?|peak offset|point source"],
    "score": ["signal value|fold enrichment", "normalized tag count|peak score|stat", "score", "fold|signal|value"],
    "name": ["(peak id|name) (cmd.*)?", "peak name|id", "transcript stable id|ensembl transcript id|tx name"],
    "symbol": ["(external)? gene name|(hgnc|mgi|approved|official)? (gene)? symbol|name2|standard name"],
    "gene_id": ["(ensembl)? gene (stable)? id"],
    # What the table is about, unlike `nearest_gene`.
    "gene": [
        "(hgnc|mgi|approved|official|external|target)? (genes? (short)? (names?|symbols?)?|symbols?)|names|orf",
        "(ensembl|entrez|ncbi|refseq)? (gene|transcript) (stable)? ids?|transcript|feature (name|id)?",
    ],
    "label": [r"(.*\b)?ids?|entrez (gene)? (id)?|refseq|alias"],
    "row_number": [r"idx|index|row|(s|sl|sr)? no|nr|unnamed \d+"],
    "group": ["(seurat)? clusters?|leiden|louvain|group (name)?|cell type|contrast|comparison"],
    "p_value": [rf"(?!.*\b({_LOG}|(1|one) minus)\b){_P}"],  # or the like, such as an FDR or an E-value
    "log_p_value": [rf"(.*\b)?{_LOG} {_P}|{_P} {_LOG}"],
    "rank": [r"(?!.*(score|metric))((.*\b)?rank(ing)?(\b.*)?|top)"],
    "log_fold_change": [rf"(avg)? {_FOLD}"],
    "effect": ["b|beta|fold|coef(ficient)?|estimate|effect (size)?|avg diff"],  # sleuth's b; limma's B is a log odds
    "ratio": ["fc|fold change|ratio"],  # 1 means no change
    # These may also be counts, errors or chi-squares, as csaw's num.up.logFC and DESeq2's lfcSE are.
    "signed": [
        rf"(.*\b)?({_FOLD}|fold change|difference)(\b.*)?",
        "t|z|(wald|test)? stat(s|istic)?|scores|z score|t (stat(istic)?|value)|nes|rho|cor(relation)?",
    ],
    "amount": [".*(auc|pct|percent|corr(?!ect)|expr|tpm|[fr]pkm|cpm|count|weight|importance|signal|mean|enrich).*"],
    "any_score": [".*scores?.*"],  # more is usually better, but MAGeCK's is best when smallest
}
_PATTERNS = {
    meaning: [re.compile(spelling.replace(" ", " ?")) for spelling in spellings]
    for meaning, spellings in _SPELLINGS.items()
}
EVIDENCE = "p_value", "log_p_value"
NAMES = "gene", "name", "label"
LABELS = *NAMES, "row_number", "group", "chromosome", "start", "end", "strand"  # numbers under these measure nothing


def words(heading: str) -> str:
    heading = _LOG_OF_QUOTIENT.sub(r"\1 ratio ", heading)
    apart = re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", re.sub(r"^(\(?1 ?)?[-\u2212] ?(?=\w)", r"\1 minus ", heading))
    return heading if heading == "B" else " ".join(re.findall(r"[^\W_]+", apart.lower()))


def comparison(heading: str) -> str:
    """What is left without the statistic's name: "ko" of both KO_logFC and KO_padj."""
    return " ".join(_STATISTIC.sub("", words(heading)).split())


@lru_cache(maxsize=1 << 14)
def meanings(heading: str) -> dict[str, int]:
    """Each with the number of its spelling."""
    text, found = words(heading), dict[str, int]()
    for meaning, patterns in _PATTERNS.items():
        if fitting := [number for number, pattern in enumerate(patterns) if pattern.fullmatch(text)]:
            found[meaning] = fitting[0]
    return found


def says(heading: str, *wanted: str) -> bool:
    return not meanings(heading).keys().isdisjoint(wanted)


def find(header: Sequence[str], meaning: str) -> list[int]:
    """The places of the headings that say so, the surest first."""
    places = (at for at, heading in enumerate(header) if says(heading, meaning))
    return sorted(places, key=lambda at: meanings(header[at])[meaning])
