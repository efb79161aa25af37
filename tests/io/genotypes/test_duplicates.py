"""A variant that is listed twice is tested once, and ids may repeat."""

import numpy as np
import pandas as pd

import eqtlnet
from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import LABELS, loci
from tests.helpers.files import write_vcf


def test_variants_in_overlapping_files_are_tested_once(tmp_path):
    data = loci(n_genes=6, effects=(1.5,))
    first = data.genotypes[:150]
    second = data.genotypes[30:].copy()
    second.loc[:99, ["ref", "alt", "variant_id"]] = "G", "A", "."  # as another chunk may have them
    second.loc[:99, data.donors] = 2 - second.loc[:99, data.donors]
    paths = [
        write_vcf(tmp_path / f"{name}.vcf", data.but(genotypes=part))
        for name, part in (("a", first), ("b", second))
    ]
    results = data.map(genotypes=paths)
    expected = data.map()
    assert results.record["study"]["removed"]["variants"] == {"duplicate": 120}
    assert_same_tables(results, expected)
    pd.testing.assert_frame_equal(
        eqtlnet.finemap(results).finemap, eqtlnet.finemap(expected).finemap
    )


def test_of_repeated_records_the_most_complete_is_kept_and_other_variants_stay(samples):
    gappy = samples.genotypes[:1].copy()
    gappy[samples.donors[:20]] = np.nan
    another = samples.genotypes[50:51].assign(
        **samples.genotypes.loc[0, LABELS[1:]], variant_id="other"
    )
    results = samples.map(genotypes=pd.concat([gappy, samples.genotypes, another]), trans_p=1)
    tested = pd.concat([results.cis, results.trans])["variant_id"].value_counts()
    assert tested["snp1"] == tested["other"] == len(samples.genes)


def test_repeated_variant_ids_are_told_apart_by_place():
    data = loci(n_genes=6)
    expected = eqtlnet.run(**data.inputs)
    data.genotypes["variant_id"] = "rs" + (data.genotypes.index % 3).astype(str)
    actual = eqtlnet.run(**data.inputs)
    for table, columns in {"cis": ["pos", "beta"], "finemap": ["pos", "pip"]}.items():
        pd.testing.assert_frame_equal(
            *(getattr(results, table)[columns] for results in (actual, expected))
        )
