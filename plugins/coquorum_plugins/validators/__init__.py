"""The built-in validators."""

from collections.abc import Iterator

from coquorum.plugin import Validator, hookimpl

from . import (
    anmi,
    ari,
    calinski_harabasz,
    cosd,
    csd,
    davies_bouldin,
    disagreement,
    dunn,
    entropy,
    hubert_gamma,
    micro_precision,
    nmi,
    rsd,
    silhouette,
)

_MODULES = (
    *(dunn, silhouette, hubert_gamma, entropy, davies_bouldin, calinski_harabasz),
    *(ari, nmi, micro_precision),
    *(anmi, disagreement),
    *(rsd, csd, cosd),
)


@hookimpl
def coquorum_validators() -> Iterator[Validator]:
    """Yield the record of each module."""
    for module in _MODULES:
        yield module.RECORD
