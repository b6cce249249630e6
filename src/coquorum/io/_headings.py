"""What the well-known headings of columns and rows mean."""

import re
from typing import NamedTuple


def _words(text: str) -> re.Pattern[str]:
    """Compile alternatives for `_plain` headings. A space in them may also be absent."""
    return re.compile(rf"(?<![a-z])(?:{text.replace(' ', ' ?')})(?![a-z])")


# Annotation that may be numeric or empty, and would then pass for values.
_IDENTIFIER = _words("entrez.*|(gene )?(id|name|symbol)|description|gweight|gorder")
_CHROMOSOME = _words("chr|chrom|chromosome( name)?|seqnames?")
_LOCUS = _words("start|end|stop|strand|length|pos(ition)?")  # only beside a chromosome
# The rest apply only where the rows are genes.
_DESCRIPTOR = _words(
    "(gene |transcript |tx |exon(ic)? |eff |effective |sequence )?(lengths?|width)|(percent(age)? |gene )*gc content"
    "|(locus|gene|probe|probe set|protein|transcript|ncbi( gene)?|hgnc|tax) ids?|locus link|cytoband|map info"
    "|(start|end) position|genomic coordinate|(tx|gene|chrom) (start|end)( bp)?|mol weight( kda)?"
    "|(razor |unique )*peptides|sequence coverage|potential contaminant|only identified by site"
    "|row sums?|(row )?(means?|average|avg|median|stdev|variance)"
)
_MAYBE_DESCRIPTOR = _words("gc|sd|stat|score|reverse")  # only beside one that is certain, as GC may be a cell type
_STATISTIC = _words(  # also with the name of a contrast or a sample, as in logFC_AvsB
    "base mean[ab]?|ave expr|log 2? (fc|fold change)|fold change|lfc se|log cpm|(adj )?[pq] (val|value|adj)|fdr"
)
_MEASURE = _words(
    "(read |raw |est |expected |spectral |ms ms )?counts?|num reads|[tcr]pm|[fr]pkm( uq)?|(max )?lfq|ibaq|intensity"
    "|abundance|signal|normali[sz]ed|scaled estimate|unstranded|stranded (first|second)"
    "|reads per million( mirna mapped)?|(razor |unique )*peptides|(sequence )?coverage|iso pct|conf (lo|hi)"
)
# limma and edgeR head a statistic with a letter or two, which could name a sample anywhere else.
_SHORT_STATISTICS = {("aveexpr", "t"), ("aveexpr", "f"), ("adj p val", "b"), ("logcpm", "f"), ("logcpm", "lr")}
# Reads that HTSeq and STAR could not assign to a gene. R puts an X before the underscores.
UNASSIGNED = re.compile(
    r"(X?__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)"
)
TOTAL = re.compile(r"(grand )?(total|sum)s?:?", re.IGNORECASE)
# What R, readr, pandas and people put above row numbers.
ROW_NUMBERS = re.compile(r"|X(\.\d)?|V1|\.\.\.1|Unnamed: 0|index|row|n[or]\.?|#", re.IGNORECASE)
_NAMES = re.compile(
    r"(?:\W|_|(?:gene|probe|set|feature|protein|transcript|sample|cell|patient|row|index|entrez|y?orf|uniq"
    r"|id|identifier|ref|name|symbol|time|m/?z)s?)*|.*[\W_](?:id|name|symbol)",
    re.IGNORECASE,
)


class Measured(NamedTuple):
    """The parts of a heading such as ``S1_tpm``; either may be empty."""

    measure: str
    sample: str


def heads_names(heading: str) -> bool:
    """Tell whether a heading announces identifiers, as ``gene``, ``ID_REF`` and an empty corner do."""
    return bool(_NAMES.fullmatch(heading))


def known_notes(header: list[str], *, genes_in_rows: bool) -> set[int]:
    """Return the columns whose headings show them to be annotation."""
    plain = [_plain(heading) for heading in header]

    def where(*patterns: re.Pattern[str]) -> set[int]:
        return {i for pattern in patterns for i, heading in enumerate(plain) if pattern.fullmatch(heading)}

    notes = where(_IDENTIFIER)
    if chromosome := where(_CHROMOSOME):
        notes |= chromosome | where(_LOCUS)
    if genes_in_rows:
        if descriptors := where(_DESCRIPTOR, _STATISTIC):
            notes |= descriptors | where(_MAYBE_DESCRIPTOR)
        notes |= {i for i in range(1, len(plain)) if (plain[i - 1], plain[i]) in _SHORT_STATISTICS}
    return notes


def is_statistic(heading: str) -> bool:
    return bool(_STATISTIC.search(_plain(heading)))


def measured(heading: str) -> Measured:
    plain = _plain(heading)
    measures = [match[0] for pattern in (_MEASURE, _STATISTIC) for match in pattern.finditer(plain)]
    return Measured(" ".join(measures), " ".join(_STATISTIC.sub("", _MEASURE.sub("", plain)).split()))


def _plain(heading: str) -> str:
    """Reduce a heading to words in lower case, which undoes R's dots too."""
    return " ".join(re.findall(r"[^\W_]+", heading.lower()))
