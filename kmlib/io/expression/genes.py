"""Recognise the names of genes, and of the rows and columns that tools write beside them."""

import re
from collections.abc import Sequence

_IDS = re.compile(
    r"ENS[A-Z]*[GT]\d{6}|[NX][MR]_\d{4}|FB(gn|tr)\d|WBGene\d|AT[1-5CM]G\d{5}|Y[A-P][LR]\d{3}[WC]"
    r"|LOC_?(Os)?\d|ILMN_\d|A_\d+_P\d|AFFX|\S*\d\S*_[as]t$|[a-z]{3}-(mir|let)-|MSTRG\.|TRINITY_|XLOC_"
    r"|(gene|probe_?set)[ _.-]?\d+$",
    re.IGNORECASE,
)
# Large families and well-studied genes of human and mouse. Any list of symbols has several.
_FAMILIES = re.compile(
    r"(RP[LS]|MRP[LS]|SLC|ZNF|ZFP|TMEM|CCDC|FAM|KRT|CDH?|CDC|CDK|CXCL|CCL|IL|MMP|RAB|EIF|USP|DDX"
    r"|KIF|CYP|GPR|TRIM|SOX|WNT|ATP|COX|LINC|MAPK|ERBB|FGFR?|GATA|BRCA|BCL|PAX|STAT|ESR|MKI|TP)"
    r"\d+[A-Z]?\d*|(NDUF|PSM|HOX|FOX|CCN|ITG|HSP|TUB|ABC|KCN|SERPIN)[A-Z]\d+|(COL)\d+A\d"
    r"|C\d+(orf)\d+|(HLA|MT)-\w+|(ACTB|GAPDH|EGFR|MYC|PTEN|KRAS|VIM|PGR|B2M|TNF|VEGFA)",
    re.IGNORECASE,
)
_HEADING = re.compile(
    r"(.*[ _.])?(gene|ensembl|hugo|hgnc|entrez|probe.?set|mirna|orf|locus.tag|id_ref)"
    r"s?([ _.]?(gene|id|name|symbol)s?)*",
    re.IGNORECASE,
)
SYMBOL_HEADING = re.compile(r"(?i)(.*[ _.])?(gene.?(short.)?name|(gene)?symbol)s?|gene")
# HTSeq's and STAR's tallies of the reads that they gave to no gene.
TALLY = re.compile(
    r"(__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)"
)
ABOUT_GENES = re.compile(
    r"(?i)((gene|transcript|exon|eff|effective|chr|chrom)[ _.]?)?"
    r"(chr|chrom|chromosome|seqnames|start|end|stop|strand|length|width|gc)([ _.]?(position|bp))?"
    r"|entrez.*|(gene.?)?id|row|index|unnamed: 0|total|sum|(base)?mean|average|aveexpr|g?weight"
    r"|log2?.?(fc|fold.?change|cpm)|lfcse|stat|(adj.)?[pq].?val(ue)?|padj|fdr"
)
ABOUT_SAMPLES = re.compile(
    r"(?i)(.*[ _.])?(age|sex|gender|batch|plate|lane|run|rep|replicate|class|label|group|cluster"
    r"|type|subtype|truth|condition|treatment|stage|grade|status|time|days?|months|dose|bmi|rin"
    r"|depth|total|size|purity|id)|row|index|unnamed: 0"
)
SAMPLE_HEADING = re.compile(r"(?i)(sample|cell|patient|barcode)?[ _.]?(id|name)?")
NO_HEADING = re.compile(
    r"(?i)(feature|transcript|target|tracking|probe)?[ _.]?(id|name)?|unnamed: 0"
)
_SAMPLE = re.compile(
    r"(?i)^([SED]RR|GSM)\d|^(TCGA|GTEX)-|\.(bam|cel)\b|[ACGT]{12}|^(sample|cell)[ _.-]?\d"
    r"|(^|[ _.-])(rep|ctrl|control|wt|ko|treated|untreated|tumou?r)[ _.-]?\d"
)


def is_gene(name: str) -> bool:
    """Whether this one name is plainly a gene's. Most symbols are not."""
    return bool(_IDS.match(name) or _FAMILIES.fullmatch(name))


def are_samples(names: Sequence[str]) -> bool:
    """Whether most of these are named as a laboratory or an archive names its samples."""
    return 2 * sum(bool(_SAMPLE.search(name)) for name in names) > len(names)


def are_genes(names: Sequence[object]) -> bool:
    """Whether these are the ids or symbols of genes, transcripts or probes."""
    some = [str(name) for name in names[:: len(names) // 2_000 + 1]]
    return 2 * sum(bool(_IDS.match(name)) for name in some) > len(some) or are_symbols(some)


def are_symbols(names: Sequence[object]) -> bool:
    """Whether these are gene symbols: one in twenty is well known, from four families or more."""
    some = names[:: len(names) // 2_000 + 1]
    hits = [hit for name in some if (hit := _FAMILIES.fullmatch(str(name).partition("|")[0]))]
    return len({hit[hit.lastindex or 0] for hit in hits}) >= 4 and 20 * len(hits) >= len(some)


def heads_genes(heading: object) -> bool:
    """Whether a column so named lists genes."""
    return bool(_HEADING.fullmatch(str(heading)))
