"""The only code that knows where inputs and results lie in an AnnData."""

from ._access import Axis, Use, checked_axis, column, frame, locate, other, slot, spelled
from ._arguments import Mask, Restriction, check_no_correction, choose_source, one_call_source
from ._constraints import ConstraintsLike, ResolvedConstraints, stored_constraints
from ._ensembles import StoredEnsemble, ensemble_key, has_runs, read_ensemble, weighted_runs
from ._entries import ensemble_entries, labels_entries, markers_entry, prediction_entry
from ._fits import StoredFit, described_steps, stored_fit, stored_recipe
from ._key import Key
from ._labels import Labels, read_labels
from ._matching import for_fit, matched
from ._origins import check_metric, data_of, expression_for, source_for, source_of, with_values
from ._reading import dataset, read, with_graphs
from ._records import ConsensusRecord, EnsembleRecord, MarkersRecord, Record, digest, find_key, keys, load, records
from ._representation import genes_behind
from ._results import Provenance, copy_result, write_consensus
from ._scanpy import copy_colors, has_neighbors, read_colors, write_colors
from ._screening import screened
from ._source import Source
from ._store import Entry, write, write_matrix
from ._trees import StoredTree, read_tree

__all__ = [
    "Axis",
    "ConsensusRecord",
    "ConstraintsLike",
    "EnsembleRecord",
    "Entry",
    "Key",
    "Labels",
    "MarkersRecord",
    "Mask",
    "Provenance",
    "Record",
    "ResolvedConstraints",
    "Restriction",
    "Source",
    "StoredEnsemble",
    "StoredFit",
    "StoredTree",
    "Use",
    "check_metric",
    "check_no_correction",
    "checked_axis",
    "choose_source",
    "column",
    "copy_colors",
    "copy_result",
    "data_of",
    "dataset",
    "described_steps",
    "digest",
    "ensemble_entries",
    "ensemble_key",
    "expression_for",
    "find_key",
    "for_fit",
    "frame",
    "genes_behind",
    "has_neighbors",
    "has_runs",
    "keys",
    "labels_entries",
    "load",
    "locate",
    "markers_entry",
    "matched",
    "one_call_source",
    "other",
    "prediction_entry",
    "read",
    "read_colors",
    "read_ensemble",
    "read_labels",
    "read_tree",
    "records",
    "screened",
    "slot",
    "source_for",
    "source_of",
    "spelled",
    "stored_constraints",
    "stored_fit",
    "stored_recipe",
    "weighted_runs",
    "with_graphs",
    "with_values",
    "write",
    "write_colors",
    "write_consensus",
    "write_matrix",
]
