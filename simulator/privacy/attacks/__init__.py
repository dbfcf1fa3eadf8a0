"""The built-in attacks on models. The functions here also work on your own arrays."""

from simulator.common.registry import register
from simulator.privacy.attacks import (
    baselines,
    craft,
    inference,
    membership,
    pca,
    touched,
    tracing,
    unmix,
)
from simulator.privacy.attacks.link.attack import Link
from simulator.privacy.attacks.membership import membership_scores
from simulator.privacy.attacks.pca import pca_scores
from simulator.privacy.attacks.pool.attack import Pool
from simulator.privacy.attacks.touched import touched_scores
from simulator.privacy.attacks.unmix import unmix_scores
from simulator.privacy.scoring.dependence import distance_correlation

__all__ = [
    "distance_correlation",
    "membership_scores",
    "pca_scores",
    "touched_scores",
    "unmix_scores",
]

# Results list the attacks in this order.
for _attack in (
    baselines.Dcor,
    pca.Pca,
    membership.Membership,
    unmix.Unmix,
    baselines.Popularity,
    touched.Touched,
    pca.PcaWithPrior,
    unmix.UnmixWithPrior,
    touched.TouchedWithPrior,
    membership.WhitenedMembership,
    Link,
    Pool,
    craft.CraftedColumns,
    inference.AttributeInference,
    inference.CommunityDetection,
    tracing.MembershipByName,
    tracing.MembershipInModels,
):
    register(_attack)
