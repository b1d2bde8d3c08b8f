def masked(rows, kind, t=0, size=11, threshold=7):
    """The reference with N where masked, and '-' where no word may cross."""
    reference, others = rows[""], [row.upper() for name, row in rows.items() if name]
    if kind in ("none", "repeats"):
        allowed = "ACGT" if kind == "repeats" else "ACGTacgt"
        return "".join(base.upper() if base in allowed else "N" for base in reference if base != "-")
    columns = [column for column in zip(reference, *others, strict=True) if any(map(str.isalpha, column))]
    scores = [base in "ACGT" and rest.count(base) >= t for base, *rest in columns]
    letters = []
    for at, (base, *_) in enumerate(columns):
        value = sum(scores[max(0, at - size // 2) : at + size // 2 + 1]) - scores[at]
        kept = scores[at] or (kind == "window" and base in "ACGT" and value > threshold)
        letters.append(base if kept or base == "-" else "N")
    return "".join(letters)
