"""What a column's heading says about its content, as the usual tools spell it."""

import re

_SYMBOL = (
    r"((hgnc|mgi|approved|official|external|target)[ _.]?)?(genes?([ _.]?(short[ _.])?(name|symbol)s?)?|symbols?)|names"
)
_ID = r"((ensembl|entrez|ncbi|refseq)[ _.]?)?(gene|transcript)[ _.]?(stable[ _.])?ids?|orf|transcript"
_P_VALUE = (
    r"(adj\.?)?[pq]|p[._ ](raw|nom(inal)?|corr(ected)?|holm|bonf|perm|emp(irical)?)|pr(ob)? ?(\(?[<>]|\.\.).*|pep|"
    r"(.*[^a-z])?(adj(usted)?|raw|nom|corrected)?"
    r"([pqse][._ -]?(val(ue)?s?|adj(ust(ed)?)?)|[lp]?fdr|lfsr|fwer|bh|bonferroni|benjamini|holm)([^a-z].*)?"
)
_LOGARITHM = r"(neg|minus|n|m)?(log(10|2)?|ln)"
_FOLD_CHANGE = r"(avg_)?log2?[._ (]?(fc|fold.?changes?|ratio)[).]?|lfc"
# sleuth's effect is b; limma's B is the log odds of a change in either direction.
_STATISTIC = (
    r"t|z|(wald.|test.)?stats?|scores|z.?score|t.?(stat(istic)?|value)|nes|"
    r"(?-i:b)|beta|fold|coef(ficient)?|estimate|effect(.?size)?"
)
_LABEL = (
    r"cluster|group|idx|chr(om(osome)?)?|start|end|strand|index|row|unnamed: \d+|\.\.\.\d+|"
    r"(.*[ _.])?(entrez(gene)?|gene)?[ _.]?id|entrez(gene)?"
)


def _is(pattern: str, heading: str) -> bool:
    return bool(re.fullmatch(pattern, heading, re.IGNORECASE))


def is_gene(heading: str) -> bool:
    """The column that a table is about: `gene` or `Gene symbol`, but not `nearest_gene`."""
    return _is(f"{_SYMBOL}|{_ID}", heading)


def is_any_name(heading: str) -> bool:
    return is_gene(heading) or _is(r"(.*[ _.])?(gene|symbol|name2?|orf|id|transcript|alias|refseq)s?", heading)


def is_p_value(heading: str) -> bool:
    """Or the like, such as an FDR or an E-value, and not its logarithm."""
    return _is(_P_VALUE, heading) and not _is(rf"-.*|(.*[^a-z])?{_LOGARITHM}([^a-z].*)?", heading)


def is_log_p_value(heading: str) -> bool:
    """With or without the minus sign."""
    before = _is(rf"(.*[^a-z])?{_LOGARITHM}[._ (]*({_P_VALUE})\)?", heading)
    return before or _is(rf"({_P_VALUE})[._ (]+-?{_LOGARITHM}\)?", heading)


def is_rank(heading: str) -> bool:
    return _is(r"(.*[ _.|])?rank(ing)?", heading)


def may_be_rank(heading: str) -> bool:
    """As scran's `rank.AUC` and `Top` are, and `rank_score` is not."""
    return _is(r"rank[ _.].*|top", heading)


def is_log_fold_change(heading: str) -> bool:
    return _is(_FOLD_CHANGE, heading)


def is_ratio(heading: str) -> bool:
    """A fold change for which 1 means no change."""
    return _is(r"fc|fold.?change|ratio", heading)


def is_signed(heading: str) -> bool:
    """An effect or a statistic whose sign says up or down."""
    return _is(rf"(.*[ _.|])?({_FOLD_CHANGE})([ _.].*)?|{_STATISTIC}", heading)


def is_amount(heading: str) -> bool:
    """Something of which more is better."""
    return _is(
        r".*(score|auc|pct|percent|corr(?!ect)|expr|tpm|[fr]pkm|cpm|count|weight|importance|signal|mean).*", heading
    )


def is_score(heading: str) -> bool:
    """More is usually better, but MAGeCK's is best when smallest."""
    return _is(r".*score", heading) and not is_signed(heading)


def is_measure(heading: str) -> bool:
    return any(kind(heading) for kind in (is_p_value, is_signed, is_ratio, is_amount))


def is_group(heading: str) -> bool:
    """What sets apart the several lists of markers or comparisons in one table."""
    return _is(r"cluster|group|cell.?type|contrast|comparison", heading)


def is_label(heading: str) -> bool:
    """Numbers that name or place a row and measure nothing."""
    return _is(_LABEL, heading)
