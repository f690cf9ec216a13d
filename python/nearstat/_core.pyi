from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias, overload

from nearstat._search.index import Queries
from nearstat._search.runtime import Host
from nearstat._types import Floats, Integers

VERSION: str
COMPILER: str
NANOFLANN_VERSION: str
MAX_ROWS: int
MAX_COLUMNS: int

LEAST_MAPPED_COLUMNS: int

def supported_isas() -> list[str]: ...
def active_isa() -> str: ...
def is_ready(points: object, columns: int, /) -> bool: ...
def forget_threads() -> None: ...

class KeptThreads:
    def __enter__(self) -> None: ...
    def __exit__(self, *error: object) -> None: ...

def record_loops(call: Callable[[], object], /) -> list[tuple[int, float, list[float]]]: ...
def share_tasks(count: int, task: Callable[[int], None], host: Host, /) -> None: ...
def use_isa(name: str, /) -> None: ...

class Strategy:
    __members__: ClassVar[dict[str, Strategy]]
    automatic: ClassVar[Strategy]
    tree: ClassVar[Strategy]
    lanes: ClassVar[Strategy]
    parties: ClassVar[Strategy]
    shell: ClassVar[Strategy]
    line: ClassVar[Strategy]
    scan: ClassVar[Strategy]
    clusters: ClassVar[Strategy]
    mutual: ClassVar[Strategy]
    projection: ClassVar[Strategy]

class SpaceKind:
    __members__: ClassVar[dict[str, SpaceKind]]

class Space:
    @overload
    def __init__(self, p: float, periods: Sequence[float], /) -> None: ...
    @overload
    def __init__(self, sphere: SpaceKind, /) -> None: ...

class Tree:
    def __init__(self, points: Floats, space: Space, host: Host, /) -> None: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def holds_float32(self) -> bool: ...
    @property
    def maps_rows(self) -> bool: ...
    @property
    def has_points(self) -> bool: ...
    def points(self, host: Host, as_given: bool = False) -> Floats: ...
    def order(self) -> Integers: ...

class RowMetric:
    __members__: ClassVar[dict[str, RowMetric]]
    hamming: ClassVar[RowMetric]

class Rows:
    def __len__(self) -> int: ...

class SparseRows(Rows):
    def __init__(
        self,
        starts: Integers,
        columns: Any,
        values: Floats,
        width: int,
        metric: RowMetric,
        host: Host,
        /,
    ) -> None: ...

class BitRows(Rows):
    def __init__(self, words: Any, columns: int, /) -> None: ...

class GivenDistances(Rows):
    @overload
    def __init__(self, table: Floats, /) -> None: ...
    @overload
    def __init__(
        self, starts: Integers, columns: Any, values: Floats, width: int, host: Host, /
    ) -> None: ...

class Waste:
    @property
    def count(self) -> int: ...

def tree_over(rows: Rows, metric: RowMetric, host: Host, /) -> Tree: ...
def tree_of_directions(rows: Floats, host: Host, /) -> Tree: ...
def tree_with_zero_rows(directions: Floats, host: Host, /) -> Tree: ...
def forest_of(parts: tuple[tuple[Tree, Any, Waste], ...], /) -> Tree: ...

class Masks:
    def __init__(
        self,
        tree: Tree,
        groups: Integers | None,
        positions: Integers | None,
        window: int,
        visitors: int,
        host: Host,
        /,
    ) -> None: ...
    @staticmethod
    def none() -> Masks: ...
    @staticmethod
    def self_only() -> Masks: ...

class RowWeights:
    def __init__(self, tree: Tree, weights: Floats, host: Host, /) -> None: ...

def map_linearly(points: Floats, origin: Floats, matrix: Floats, host: Host, /) -> Floats: ...
def wrap_and_scale(points: Floats, periods: Floats, scales: Floats, host: Host, /) -> Floats: ...
def map_to_directions(points: Floats, host: Host, /) -> Floats: ...
def map_to_globe(points: Floats, host: Host, /) -> Floats: ...
def k_nearest(queries: Queries, k: int, with_distances: bool, /) -> tuple[Floats, Integers]: ...
def k_nearest_below(
    queries: Queries, k: int, bound: float, missing: int, /
) -> tuple[Floats, Integers]: ...
def sum_within(queries: Queries, values: Responses, radii: Floats, /) -> Floats: ...
def kth_distances(queries: Queries, ladder: Sequence[int], /) -> Floats: ...
def count_within(queries: Queries, radii: Floats, closed: bool, /) -> Integers: ...
def gather_within(
    queries: Queries, radii: Floats, closed: bool, most: int, /
) -> tuple[Floats, Integers, Integers] | None: ...
def gather_pairs(queries: Queries, radius: float, most: int, /) -> Integers | None: ...
def count_pairs(tree: Tree, radii: list[float], host: Host, /) -> list[int]: ...
def list_within(
    queries: Queries, radii: Floats, closed: bool, offsets: Integers, /
) -> tuple[Floats, Integers]: ...

class WeightRule:
    @staticmethod
    def named(name: str, k: int, average_ties: bool, /) -> WeightRule: ...
    @staticmethod
    def by_rank(weights: Floats, average_ties: bool, /) -> WeightRule: ...
    @staticmethod
    def by_query(weights: Floats, average_ties: bool, /) -> WeightRule: ...
    @staticmethod
    def by_kernel(
        kernel: Callable[[Floats], Floats], k: int, average_ties: bool, /
    ) -> WeightRule: ...

class Responses:
    def __init__(
        self, tree: Tree, values: Floats, weights: RowWeights | None, host: Host, /
    ) -> None: ...

class Window:
    __members__: ClassVar[dict[str, Window]]

def regress(queries: Queries, y: Responses, rule: WeightRule, /) -> Floats: ...
def regress_ranked(values: Floats, rule: WeightRule, host: Host, /) -> Floats: ...
def regress_with_error(
    queries: Queries, y: Responses, rule: WeightRule, /
) -> tuple[Floats, Floats, Floats]: ...
def running_means(queries: Queries, y: Responses, k: int, average_ties: bool, /) -> Floats: ...
def difference_terms(
    queries: Queries,
    y: Responses,
    targets: Floats,
    average_ties: bool,
    weights: Floats | None,
    rank_weights: Sequence[float],
    centres: Sequence[float],
    /,
) -> tuple[Floats, Floats, Floats]: ...
def halved_squares(
    queries: Queries, y: Responses, targets: Floats, average_ties: bool, k: int, /
) -> Floats: ...
def product_terms(
    queries: Queries, y: Responses, targets: Floats, average_ties: bool, /
) -> Floats: ...
def kernel_regress(
    queries: Queries, y: Responses, window: Window | WeightRule, bandwidth: float, /
) -> Floats: ...
def squared_risks(
    queries: Queries,
    y: Responses,
    rules: Sequence[WeightRule],
    targets: Floats,
    weights: Floats | None,
    /,
) -> tuple[list[float], list[float]]: ...

class Labels:
    def __init__(
        self, tree: Tree, codes: Integers, classes: int, weights: RowWeights | None, host: Host, /
    ) -> None: ...

def classify(
    queries: Queries, labels: Labels, rule: WeightRule, smoothing: Smoothing, with_shares: bool, /
) -> tuple[Integers, Floats]: ...
def classify_ranked(
    codes: Integers, classes: int, rule: WeightRule, with_shares: bool, host: Host, /
) -> tuple[Integers, Floats]: ...

class LabelLoss:
    __members__: ClassVar[dict[str, LabelLoss]]

def label_risks(
    queries: Queries,
    labels: Labels,
    rules: Sequence[WeightRule],
    loss: LabelLoss,
    targets: Integers,
    weights: Floats | None,
    /,
) -> tuple[list[float], list[float]]: ...

class BallVolume:
    def __init__(
        self,
        kind: SpaceKind,
        exponent: float,
        corrections: Sequence[float],
        first: float,
        last: float,
        /,
    ) -> None: ...

def log_power_means(
    queries: Queries,
    volume: BallVolume,
    rows: RowWeights | None,
    ladder: Sequence[int],
    weights: Sequence[float],
    power: float,
    /,
) -> Floats: ...
def local_expansions(
    queries: Queries, volume: BallVolume, rows: RowWeights | None, ladder: Sequence[int], /
) -> tuple[Floats, Floats]: ...
def log_volumes(
    queries: Queries,
    volume: BallVolume,
    rows: RowWeights | None,
    ladder: Sequence[int],
    mixtures: Floats,
    /,
) -> Floats: ...
def neighbour_counts(queries: Queries, k: int, /) -> Integers: ...

STRATUM_GAP: float
# Its values, and each column's period.
_Variable: TypeAlias = tuple[Floats, list[float]]

# The rows' weights, groups and window.
_Facts: TypeAlias = tuple[Floats | None, Integers | None, int]

class Counting:
    def __init__(self, k: int, parts_of_stratum: int, boxes: bool, /) -> None: ...

class Resampler:
    @staticmethod
    def shifting() -> Resampler: ...
    @staticmethod
    def permuting(strata: Integers, /) -> Resampler: ...
    @staticmethod
    def permuting_groups(groups: Integers, /) -> Resampler: ...
    @staticmethod
    def permuting_locally(donors: Integers, /) -> Resampler: ...
    @staticmethod
    def simulating(series: Floats, coefficients: Floats, /) -> Resampler: ...

def information_terms(
    sides: Sequence[_Variable], facts: _Facts, counting: Counting, host: Host, /
) -> Floats: ...
def resampled_information(
    sides: Sequence[_Variable],
    facts: _Facts,
    counting: Counting,
    resampler: Resampler,
    seed: int,
    count: int,
    host: Host,
    /,
) -> Floats: ...
def values_at_ranks(column: Floats, values: Floats, host: Host, /) -> Floats: ...
def equal_rows(table: Floats, host: Host, /) -> tuple[Integers, Integers]: ...
def unmixing_matrix(white: Floats, host: Host, /) -> Floats: ...
def fit_mixture(points: Floats, price: float, most: int, host: Host, /) -> Floats: ...
def mixture_log_densities(
    points: Floats,
    means: Floats,
    whiteners: Floats,
    log_peaks: Floats,
    with_shares: bool,
    host: Host,
    /,
) -> tuple[Floats, Floats]: ...
def normal_ball_excess(
    squares: Floats, variances: Floats, dimensions: Floats, radii: Floats, host: Host, /
) -> Floats: ...
def dimension_terms(queries: Queries, k: int, /) -> Floats: ...

class Edges:
    def __init__(
        self, coordinates: Responses, axes: Sequence[Sequence[float]], curved: bool, /
    ) -> None: ...

def edge_densities(
    queries: Queries, volume: BallVolume, rows: RowWeights | None, edges: Edges | None, k: int, /
) -> Floats: ...
def heavily_tied_rows(tree: Tree, /) -> int: ...
def has_ties(tree: Tree, host: Host, /) -> bool: ...
def tied_sets(queries: Queries, k: int, /) -> tuple[Integers, Integers]: ...
def quantiles(
    queries: Queries, y: Responses, rule: WeightRule, levels: Sequence[float], /
) -> Floats: ...
def own_shares(
    queries: Queries, labels: Labels, rule: WeightRule, targets: Integers, /
) -> Floats: ...

class Smoothing:
    def __init__(self, priors: Sequence[float], share: float, /) -> None: ...

def local_estimates(
    queries: Queries, y: Responses, ks: list[int], ridges: list[float], average_ties: bool, /
) -> Floats: ...
def local_details(
    queries: Queries, y: Responses, k: int, ridge: float, average_ties: bool, gradients: bool, /
) -> tuple[Floats, Floats, Floats, Floats]: ...
def soft_risk(
    points: Floats,
    responses: Floats,
    weights: Floats | None,
    queries: Integers,
    neighbours: Integers,
    squares: bool,
    logs: list[float],
    host: Host,
    /,
) -> list[float]: ...

TREND_LAYERS: int
_Texts: TypeAlias = Sequence[tuple[Integers, Integers]]
_Terms: TypeAlias = tuple[Integers, Integers, Floats]

class Curves:
    def __init__(self, curves: Sequence[tuple[int, Floats, Floats, float, float]], /) -> None: ...
    def apply(self, features: Floats, host: Host, /) -> Floats: ...

class Dictionary:
    def __init__(
        self, curves: Curves, factors: Sequence[tuple[int, int, int, bool]], /
    ) -> None: ...
    def fit(
        self,
        features: Floats,
        texts: _Texts,
        responses: Floats,
        weights: Floats,
        folds: Integers,
        logistic: bool,
        host: Host,
        /,
    ) -> _Terms: ...

class Trend:
    def __init__(self, dictionary: Dictionary, terms: _Terms, outputs: int, /) -> None: ...
    def sums(self, features: Floats, texts: _Texts, host: Host, /) -> Floats: ...

def adjusted_fits(
    queries: Queries,
    weights: RowWeights | None,
    responses: Floats,
    trends: Floats,
    layers: Integers | None,
    decay: float,
    ks: list[int],
    ridges: list[float],
    average_ties: bool,
    /,
) -> Floats: ...
def neighbour_shares(
    queries: Queries,
    weights: RowWeights | None,
    decay: float,
    ks: list[int],
    ridge: float,
    average_ties: bool,
    /,
) -> tuple[Integers, Integers, Floats]: ...
def spanning_tree(
    tree: Tree, core_rank: int, strategy: Strategy, host: Host, /
) -> tuple[Floats, Integers]: ...
def cluster_hierarchy(
    tree: Tree,
    core_rank: int,
    least_size: int,
    takes_leaves: bool,
    allows_root: bool,
    most_size: int,
    least_birth: float,
    strategy: Strategy,
    host: Host,
    /,
) -> dict[str, Any]: ...
def density_clusters(
    tree: Tree, reach: float, core_rank: int, is_core: Any, strategy: Strategy, host: Host, /
) -> tuple[Integers, Any]: ...
def distances_to_measure(queries: Queries, weights: RowWeights | None, k: int, /) -> Floats: ...
def fit_outlier_factors(queries: Queries, copies: Floats, k: int, /) -> tuple[Floats, Floats]: ...
def outlier_factors(queries: Queries, copies: Floats, reaches: Floats, k: int, /) -> Floats: ...
def two_sample_statistics(
    queries: Queries, k: int, is_second: Any, seed: int, permutations: int, /
) -> tuple[Floats, Floats]: ...
def impute(
    donors: Floats, receivers: Floats, k: int, by_distance: bool, host: Host, /
) -> Floats: ...
